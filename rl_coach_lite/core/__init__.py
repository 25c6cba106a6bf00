"""What every layer shares: protocols, transitions, jobs, spaces, schedules, seeding, errors."""
