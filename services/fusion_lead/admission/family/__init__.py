"""Child runs. The four kinds differ only in what they take from the parent, and whom they seat."""
