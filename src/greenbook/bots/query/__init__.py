"""QueryBot: questions about data, answered from defined metrics, with every number checked."""
