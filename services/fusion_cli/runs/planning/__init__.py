"""What is settled before a run spends: its tasks, its budget and its likely cost."""
