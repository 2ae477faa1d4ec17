"""One module or package for each user task, shared by the commands and the library."""
