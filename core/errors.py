"""Every error that Efface explains to its user, and the exit status of each."""


class EffaceError(Exception):
    """Its message names the cause and the fix, and may quote the user's input."""

    exit_status = 2


class InputError(EffaceError):
    """A file, a model or an argument cannot be used."""


class SettingsError(EffaceError):
    """The settings cannot be used."""


class MachineError(EffaceError):
    """The disk, the memory or a service failed."""


class CheckFailed(EffaceError):
    """The input was usable, and a check on it or on the run did not pass."""

    exit_status = 1


class TeamError(OSError):
    """A step on several devices stopped. Like a full disk, it is not tried again, and leaves the batch to resume."""
