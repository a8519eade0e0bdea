import pytest

from tests.recovery.deployment import Deployment


@pytest.fixture
def create_deployment(tmp_path, topic):
    """Create a deployment on the given servers. Its workers are killed after the test."""
    deployments = []

    def append_deployment(kafka, db, partitions=4):
        deployments.append(Deployment(tmp_path, kafka, db, topic, partitions))
        return deployments[-1]

    yield append_deployment
    for deployment in deployments:
        deployment.close()


@pytest.fixture
def deployment(kafka, postgres_url, create_deployment):
    return create_deployment(kafka, postgres_url)
