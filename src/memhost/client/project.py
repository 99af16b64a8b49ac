"""The client's methods for tickets and the other project records."""

from memhost.client.handle import Handle


class ProjectMethods(Handle):
    pass
