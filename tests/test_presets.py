import pytest

from tdar_tf.config import Settings
from tdar_tf.errors import InputError
from tdar_tf.presets import changed, dotted, load_settings, only_read, parse_changes, read_yaml, reads, write_settings


def test_a_file_overrides_the_default_field_by_field_and_changes_override_the_file(tmp_path):
    config = tmp_path / "mine.yaml"
    config.write_text("ranker: {units: 12, rate: 1e-3}\nseed: 4")
    default, settings = load_settings(), load_settings(config, {"seed": 5, "training": {"epochs": 7}})
    assert (settings.ranker.units, settings.ranker.rate, settings.seed, settings.training.epochs) == (12, 0.001, 5, 7)
    assert (settings.ranker.folds, settings.training.batch_size) == (default.ranker.folds, default.training.batch_size)


def test_the_paper_preset_states_whatever_it_would_inherit():
    inherited = only_read("paper", read_yaml("default")) | dotted(read_yaml("paper-stages"))
    assert inherited.keys() <= dotted(read_yaml("paper")).keys()


@pytest.mark.parametrize(("recipe", "other"), [("ranker", "paper"), ("paper", "ranker")])
def test_each_recipe_refuses_every_setting_of_the_other(recipe, other, tmp_path):
    values = dotted(load_settings(None, {"recipe": other}).model_dump())
    unread = [name for name in values if not reads(recipe, name)]
    assert ("tmn.rate" if recipe == "ranker" else "ranker.units") in unread
    for name in unread:
        with pytest.raises(InputError, match=f"{recipe} recipe does not read {name}.*recipe={other}"):
            load_settings(None, {"recipe": recipe, name: values[name]})
    (tmp_path / "mine.yaml").write_text(f"recipe: {recipe}\ntmn: {{factors: 3}}\nranker: {{units: 3}}")
    with pytest.raises(InputError, match=f"{recipe} recipe does not read"):
        load_settings(tmp_path / "mine.yaml")


@pytest.mark.parametrize("interaction", ["inner", "mlp"])
def test_naming_an_interaction_function_chooses_the_papers_recipe(interaction, tmp_path):
    (tmp_path / "mine.yaml").write_text(f"tcf: {{interaction: {interaction}}}")
    for settings in (load_settings(None, {"tcf.interaction": interaction}), load_settings(tmp_path / "mine.yaml")):
        assert (settings.recipe, settings.tcf.interaction) == ("paper", interaction)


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
    assignments = ["target.user_column=007", "repeats=true", "ranker.rate=1e-3", "target.min_rating=null", "seed=3"]
    settings: Settings = load_settings(None, parse_changes(assignments))
    assert (settings.target.user_column, settings.repeats, settings.ranker.rate) == ("007", True, 0.001)
    assert (settings.target.min_rating, settings.seed) == (None, 3)


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("training.epoch=3", "no setting 'training.epoch'.*training.epochs"),
        ("training.epochs=0", "training.epochs cannot be '0'.*greater than or equal to 1"),
        ("tcf.rate=nan", "tcf.rate cannot be 'nan'"),
        ("signals.units=4", r"`signals` \(signals.units\) has become `ranker`.*CHANGELOG"),
        ("tcf.interaction=signals", "tcf.interaction=signals has become recipe=ranker"),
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
