import pytest

from tdar_tf.config import Settings
from tdar_tf.errors import InputError
from tdar_tf.presets import changed, load_settings, parse_changes, read_yaml, write_settings


def test_a_file_overrides_the_default_field_by_field_and_changes_override_the_file(tmp_path):
    config = tmp_path / "mine.yaml"
    config.write_text("tcf: {factors: 12, rate: 1e-3}\nseed: 4")
    default, settings = load_settings(), load_settings(config, {"seed": 5, "training": {"epochs": 7}})
    assert (settings.tcf.factors, settings.tcf.rate, settings.seed, settings.training.epochs) == (12, 0.001, 5, 7)
    assert (settings.tcf.penalty, settings.training.patience) == (default.tcf.penalty, default.training.patience)


def test_the_paper_preset_states_whatever_the_default_does():
    def names(values, prefix=""):
        for key, value in values.items():
            yield from names(value, f"{prefix}{key}.") if isinstance(value, dict) else [prefix + key]

    # The paper's stages never read the signals' section.
    assert set(names(read_yaml("default") | {"signals": {}})) <= set(names(read_yaml("paper")))


def test_the_paper_preset_is_the_paper():
    paper = load_settings("paper")
    assert (paper.text.vectors, paper.tcf.interaction) == ("word2vec-google-news-300", "inner")
    assert (paper.training.monitor, paper.training.epochs) == ("f1@2", 200)
    assert (paper.split.method, paper.split.validation, paper.split.test, paper.refit) == ("random", 0.1, 0.1, False)


def test_written_settings_read_back_the_same(tmp_path):
    settings = changed(load_settings("paper"), {"target.user_column": "007", "tcf.rate": 1e-5, "source.thin_to": 9})
    write_settings(settings, tmp_path / "config.yaml")
    assert load_settings(tmp_path / "config.yaml") == settings


def test_assignments_take_the_type_of_their_setting():
    assignments = ["target.user_column=007", "repeats=true", "tcf.rate=1e-3", "target.min_rating=null", "seed=3"]
    settings: Settings = load_settings(None, parse_changes(assignments))
    assert (settings.target.user_column, settings.repeats, settings.tcf.rate) == ("007", True, 0.001)
    assert (settings.target.min_rating, settings.seed) == (None, 3)


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("training.epoch=3", "no setting 'training.epoch'.*training.epochs"),
        ("training.epochs=0", "training.epochs cannot be '0'.*greater than or equal to 1"),
        ("tcf.rate=nan", "tcf.rate cannot be 'nan'"),
        ("tcf=3", "tcf cannot be '3'"),
        ("seed.x=1", "seed cannot be"),
        ("epochs", "expects key=value"),
    ],
)
def test_a_bad_setting_is_named(assignment, message):
    with pytest.raises(InputError, match=message):
        load_settings(None, parse_changes([assignment]))


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"- a", "settings by name"), (b"seed: [", "not plain YAML"), (b"seed: \xff", "not plain YAML")],
)
def test_a_bad_config_is_named(tmp_path, content, message):
    (tmp_path / "bad.yaml").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_settings(tmp_path / "bad.yaml")


def test_a_config_executes_nothing(tmp_path):
    (tmp_path / "config.yaml").write_text(f"seed: !!python/object/apply:os.mkdir ['{tmp_path / 'made'}']")
    with pytest.raises(InputError, match="not plain YAML"):
        load_settings(tmp_path / "config.yaml")
    assert not (tmp_path / "made").exists()


def test_an_unknown_preset_lists_the_known_ones():
    with pytest.raises(InputError, match=r"neither a file nor a preset \(default.*paper"):
        load_settings("papr")
