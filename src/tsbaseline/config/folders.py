"""`[folders.NAME]`: a folder whose arriving files are runs."""

from tsbaseline.config.fields import Section


class Folder(Section):
    pass
