"""What algorithms are made from: base configs, actors and learners, and losses."""
