"""Replaying a repository's history, to see what each way of seating agents and judges solves and costs."""
