"""Which site a caller means, and whose credentials it gets."""

from collections.abc import Mapping

from pydantic import ValidationError

from tsbaseline.config.airflow import Airflow, site_url
from tsbaseline.config.settings import Settings
from tsbaseline.errors import ConfigError, InputError, did_you_mean

PREFIX = "TSBASELINE_AIRFLOW_"


def configured_sites(settings: Settings) -> dict[str, Airflow]:
    return {name: site for name, site in settings.airflow.items() if site.url}


def chosen_site(settings: Settings, wanted: str | None, environment: Mapping[str, str]) -> Airflow:
    """`wanted` is a URL or a section's name. It can be left out if there is one section."""
    sites = configured_sites(settings)
    if wanted is None and len(sites) != 1:
        raise InputError(f"give Airflow's URL{', or one of ' + ', '.join(sites) if sites else ''}")
    site = next(iter(sites.values())) if wanted is None else sites.get(wanted)
    if site is None:
        try:
            url = site_url(wanted or "")
        except ValueError as error:
            raise InputError(f"{error}, or the NAME of [airflow.NAME]{did_you_mean(wanted or '', sites)}") from None
        site = next((each for each in sites.values() if each.url == url), Airflow(url=url))
    # With several sections, one site's password must not be tried on another.
    if site.has_credentials or (len(sites) > 1 and site in sites.values()):
        return site
    credentials = {key: environment.get(PREFIX + key.upper()) for key in ("username", "password", "token")}
    try:
        return Airflow.model_validate(dict(site) | credentials)
    except ValidationError as error:
        fault = error.errors()[0]
        raise ConfigError(f"{PREFIX}{str(fault['loc'][0]).upper()}: {fault['msg']}") from None
