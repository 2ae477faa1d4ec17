"""One package a topic and one module a command; a module is named after its command."""
