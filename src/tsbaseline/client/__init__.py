"""What runs beside a user's job. It uses only the standard library, since the job waits for every import."""
