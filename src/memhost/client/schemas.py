"""The client's methods for schemas, and the graph of relations."""

from memhost.client.handle import Handle


class SchemaMethods(Handle):
    pass
