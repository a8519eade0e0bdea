import pytest

from airproof.errors import ConfigurationError
from airproof.kafka.cluster import KafkaCluster


def test_sasl_with_no_mechanism_names_the_supported_ones(kafka):
    """librdkafka defaults to GSSAPI, and refuses it before it connects."""
    with pytest.raises(ConfigurationError) as raised:
        KafkaCluster(kafka, ["security.protocol=SASL_PLAINTEXT"])
    assert str(raised.value).endswith(
        "GSSAPI (Kerberos) is not in the confluent-kafka wheels; "
        "set sasl.mechanism to PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512"
    )
