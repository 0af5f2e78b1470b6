"""The verbs on cut-offs as the configuration file has them. They need no store, and a service follows the file."""

from tsbaseline.config.cutoffs import Cutoff
from tsbaseline.errors import ConfigError, InputError
from tsbaseline.project.routing import Verbs


class CutoffVerbs(Verbs):
    def cutoffs(self, *patterns: str) -> dict[str, Cutoff]:
        """The cut-offs that match, by default all. `*` is any text, and a leading `!` leaves names out."""
        from tsbaseline.project.switches import chosen_cutoffs

        return {name: self.settings.cutoffs[name] for name in chosen_cutoffs(self.settings, patterns)}

    def switch_cutoffs(
        self, *patterns: str, monitoring: bool | None = None, notifications: bool | None = None
    ) -> list[str]:
        """Edit the configuration file for all the cut-offs that match, or none. Returns those that changed."""
        from tsbaseline.project.switches import switch

        given = {"enabled": monitoring, "notifications": notifications}
        keys = {key: value for key, value in given.items() if value is not None}
        if not keys or not all(isinstance(value, bool) for value in keys.values()):
            raise InputError("give monitoring, notifications or both, as True or False")
        if not patterns:
            raise InputError("name the cut-offs to switch; '*' is all of them")
        if self.settings.file is None:
            raise ConfigError("there is no configuration file to edit")
        edited, changed = switch(self.settings.file, patterns, keys)
        self.settings = self.settings.model_copy(update={"cutoffs": edited.cutoffs})
        return changed
