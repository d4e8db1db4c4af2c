"""The app's objects without the app."""

from irisaudit.services import Services
from irisaudit.web.ui import OnPage


def services_of(study):
    return Services(study.path, OnPage())
