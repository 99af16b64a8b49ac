"""Which function serves which of this package's operations."""

from memhost.service.call import Functions

FUNCTIONS: Functions = {}
