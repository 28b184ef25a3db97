"""Text as text: decoding it, escaping it, comparing it and measuring it."""
