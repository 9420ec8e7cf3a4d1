"""Times every operation on inputs that nothing was tuned to, and ranks the slow corners."""
