"""Lang, model and decode directories: discovery, validation and transactional writing."""
