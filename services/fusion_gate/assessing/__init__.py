"""Sets what the checks did beside what they did on the base."""
