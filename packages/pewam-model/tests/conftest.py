import pytest
from pewam_model.corpus import build_corpus


@pytest.fixture(scope="session")
def corpus_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    build_corpus(folder, 64, seed=12345, workers=1)
    return folder
