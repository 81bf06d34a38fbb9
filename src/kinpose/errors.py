"""Faults in what a user gave us. The command line prints these without a traceback."""


class KinposeError(Exception):
    """Input that kinpose cannot use. The message names the cause."""


class PhotoError(KinposeError):
    """A photo that cannot be read, or is past a limit."""


class ModelError(KinposeError):
    """A model file that cannot be read, or is not one of ours."""


class ResultError(KinposeError):
    """A saved result that cannot be read."""


class CorrectionError(KinposeError):
    """A correction that makes no sense for its scene."""


class LabelError(KinposeError):
    """Labels or a training pack that cannot be read."""
