"""Places: small regions that the level below has been to, each on one side of any wall."""

import numpy as np

from rl_coach_lite.extending import State

STRIDES = 48  # that a place keeps. The first half stay, and the others are the latest.
_TOTALS = ("successes", "crashes", "crash_sums", "tries")
_COLUMNS = ("landmarks", "strides", "visits", "sums", *_TOTALS)


class Places:
    """The places, with a row for each in every array.

    A point belongs to its nearest landmark, unless a wall runs between them. So in the plane, a
    path enters a place only where it crosses an earlier path in that place, which it cannot do
    from behind a wall, however thin.
    """

    def __init__(self, dimensions: int, facts: int) -> None:
        self.landmarks = np.zeros((0, dimensions))
        self.strides = np.zeros((0, STRIDES, 2, dimensions))
        """Short pieces of paths that ended in the place, by their two ends."""
        self.visits = np.zeros(0, np.int64)
        """The number of all such strides."""
        self.sums = np.zeros((0, dimensions))
        """The sum of their ends."""
        self.successes = np.zeros(0, np.int64)
        """The episodes that ended there in success."""
        self.crashes = np.zeros(0, np.int64)
        """The episodes that terminated there without success."""
        self.crash_sums = np.zeros((0, dimensions))
        self.tries = np.zeros((0, facts), np.int64)
        """How often the planner has explored from there, while each fact held."""

    def __len__(self) -> int:
        return len(self.landmarks)

    @property
    def centres(self) -> np.ndarray:
        """The mean of the points in each place. It lies further from walls than its landmark."""
        return self.sums / self.visits[:, None]

    def nearest(self, point: np.ndarray) -> tuple[int, float]:
        """The place whose landmark is nearest to a point, and its distance: infinite if none."""
        if not len(self):
            return 0, np.inf
        offsets = self.landmarks - point
        squares = np.einsum("ij,ij->i", offsets, offsets)
        place = int(squares.argmin())
        return place, float(squares[place]) ** 0.5

    def add(self, landmark: np.ndarray) -> int:
        """Makes a place, and returns its number. It needs a stride before it has a centre."""
        for name in _COLUMNS:
            column = getattr(self, name)
            blank = np.zeros((1, *column.shape[1:]), column.dtype)
            setattr(self, name, np.concatenate([column, blank]))
        self.landmarks[-1] = landmark
        return len(self) - 1

    def add_stride(self, place: int, start: np.ndarray, end: np.ndarray) -> None:
        """Takes in a stride that ended in a place."""
        visits = int(self.visits[place])
        if not visits:
            self.strides[place] = (start, end)
        half = STRIDES // 2
        slot = visits if visits < half else half + visits % half
        self.strides[place, slot, 0] = start
        self.strides[place, slot, 1] = end
        self.visits[place] = visits + 1
        self.sums[place] += end

    def is_entered_by(self, place: int, start: np.ndarray, end: np.ndarray) -> bool:
        """Whether a stride that ends near a place is in it, and not behind a wall."""
        if len(start) != 2:
            return True  # only in the plane do paths cross
        # As complex numbers, turned and scaled so that the new stride runs from 0 to 1.
        origin = complex(*start)
        way = complex(*end) - origin
        if not way:
            return False
        ends = (self.strides[place].view(complex)[..., 0] - origin) / way
        for first, last in ends[ends.imag[:, 0] * ends.imag[:, 1] <= 0].tolist():
            rise = first.imag - last.imag
            share = first.imag / rise if rise else 0
            if 0 <= first.real + share * (last.real - first.real) <= 1:
                return True
        return False

    def merge(self, into: np.ndarray) -> np.ndarray:
        """Merges each place into the one that `into` names. Returns each one's new number."""
        kept, numbers = np.unique(into, return_inverse=True)
        self.landmarks = self.landmarks[kept]
        self.strides = self.strides[kept]
        self.visits = self.visits[kept]
        self.sums = self.sums[kept]  # a mean of several centres could lie inside a wall
        for name in _TOTALS:
            column = getattr(self, name)
            merged = np.zeros_like(column[kept])
            np.add.at(merged, numbers, column)
            setattr(self, name, merged)
        return numbers

    def state(self) -> State:
        """All the arrays."""
        return {name: getattr(self, name).copy() for name in _COLUMNS}

    def restore(self, state: State) -> None:
        """Goes back to a result of `state`."""
        for name in _COLUMNS:
            setattr(self, name, state[name].copy())
