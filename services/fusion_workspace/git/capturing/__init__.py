"""From the checkout that an agent leaves to a tree."""
