"""The English that the reader of questions, the number check and DefinitionBot all need."""
