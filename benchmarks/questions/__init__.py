"""Questions about two data sets, each with an answer from SQL of its own. Model-labelled."""
