"""PicCoLO and Dyna, with their oracles."""
