import pytest

from tsbaseline.project.editing.limits import forbidden

ON_THE_HOST = """plugin.library.paths sasl.kerberos.kinit.cmd sasl.kerberos.keytab ssl.ca.location ssl.key.location
    ssl.certificate.location ssl.crl.location ssl.keystore.location ssl.engine.location ssl.engine.id ssl.providers
    https.ca.location sasl.oauthbearer.token.endpoint.url sasl.oauthbearer.assertion.file
    sasl.oauthbearer.assertion.private.key.file sasl.oauthbearer.assertion.jwt.template.file"""


@pytest.mark.parametrize("kind", ["kafka_source", "kafka_sink"])
def test_the_page_cannot_set_options_that_name_files_or_programs(kind):
    def problems(options):
        return list(forbidden(("pipelines", "p"), {"nodes": {"k": {"type": kind, "options": options}}}, {}, {}))

    assert problems({"compression.type": "zstd"}) == []
    for name in ON_THE_HOST.split():
        first, rest = name.split(".", 1)
        for options in ({name: "x"}, {first: {rest: "x"}}, {f"topic.{name}": "x"}, {name.upper(): "x"}):
            assert problems(options), options
