"""What a level is told to do: goals, subgoals and skills."""
