"""The keys and the screen: prompt, slash commands and Markdown."""
