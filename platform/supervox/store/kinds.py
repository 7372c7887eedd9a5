"""The kinds of artifact that all systems share. A back end or an extractor declares its own, beside its code."""

from supervox.plugins import built_in_plugins, find_plugin
from supervox.store.schema import Kind, Variable

KINDS: dict[str, Kind] = {}


def declare(name: str, meaning: str, *variables: Variable, needs: str = "", voice_data: str = "") -> Kind:
    """Declare a kind. Those of a plug-in from another package are named `PLUGIN` or `PLUGIN.ANYTHING`."""
    return KINDS.setdefault(name, Kind(name, meaning, variables, tuple(needs.split()), voice_data))


def find_kind(name: str) -> Kind | None:
    """Return the kind of this name, if supervox or an installed plug-in declares it."""
    if name not in KINDS:
        built_in_plugins()
    if name not in KINDS:
        find_plugin(name.partition(".")[0])
    return KINDS.get(name)


SESSION = Variable("session", ("session",), "str", "session id")
MODEL = Variable("model", ("model",), "str", "model id")
FRAME_COUNT = Variable(
    "frame_count", ("session",), "int64", "the session's speech frames", (("sample_dimension", "frame"),)
)
SPEAKER = Variable("speaker", ("model",), "int64", "a cohort model's speaker within the background; -1 for others")

INDEX = declare(
    "index",
    "A table that grows with the corpus, as a list of parts. It needs all of them.",
    Variable("digest", ("part", "layer"), "str", "each part, then the parts that add variables to its rows"),
    Variable("row_count", ("part",), "int64", "how many rows are taken from it", (("sample_dimension", "row"),)),
    Variable("id", ("row",), "str", "the session or model of each row taken; score tiles are taken whole"),
)
FILES = declare(
    "files",
    "Audio files, identified.",
    Variable("sha256", ("file",), "str", "the digest of the file's bytes"),
    Variable("seconds", ("file",), "float64", "its duration"),
    Variable("problem", ("file",), "str", "why it cannot be used, or nothing"),
)
FEATURES = declare(
    "features",
    "A part of the features. The summary holds each session's `frames`, and any `problems`.",
    SESSION,
    FRAME_COUNT,
    Variable("features", ("frame", "dimension"), "float16", "speech frames, session after session"),
    voice_data="speech frames of background sessions, from which voices could be rebuilt",
)
SAMPLE = declare(
    "sample",
    "Frames that start a UBM.",
    Variable("features", ("frame", "dimension"), "float16", "frames drawn at random"),
)
UBM = declare(
    "ubm",
    "A mixture of diagonal Gaussians, with the `frontend` among its settings. The summary counts its `passes` over "
    "all frames.",
    Variable("weights", ("component",), "float64", "mixture weights"),
    Variable("means", ("component", "dimension"), "float64", "component means"),
    Variable("variances", ("component", "dimension"), "float64", "diagonal variances"),
    Variable("log_likelihood", ("em_pass",), "float64", "per frame, in nats, of the mixture going into the pass"),
    Variable("components", ("em_pass",), "int64", "the mixture's size in the pass"),
    Variable("frames", ("em_pass",), "int64", "the frames that the pass saw"),
    Variable("floored", ("em_pass",), "int64", "variances raised to the floor"),
    Variable("revived", ("em_pass",), "int64", "empty components replaced"),
)
STATISTICS = declare(
    "statistics",
    "A part of the sessions' Baum-Welch statistics under a UBM.",
    SESSION,
    Variable("count", ("session", "component"), "float32", "sum of posteriors"),
    Variable("centred", ("session", "component", "dimension"), "float32", "sum of posterior * (frame - UBM mean)"),
)
FACTORS = declare(
    "factors",
    "An i-vector extractor or, with a `relevance` among its settings, ISV's subspace of session variability.",
    Variable("loadings", ("component", "dimension", "factor"), "float32", "offsets of the UBM's means, in deviations"),
    Variable("log_ratio", ("em_pass",), "float64", "per frame, in nats over the UBM, of the model going into the pass"),
    needs="ubm",
)
EMBEDDINGS = declare(
    "embeddings",
    "A part of the sessions' i-vectors or other embeddings.",
    SESSION,
    Variable("embedding", ("session", "value"), "float32", "as extracted"),
)
PROJECTION = declare(
    "projection",
    "Centring, and any whitening, LDA and WCCN, of embeddings after NAP.",
    Variable("mean", ("value",), "float32", "subtracted first"),
    Variable("matrix", ("value", "element"), "float32", "multiplies the centred embedding from the right"),
)
NAP = declare(
    "nap",
    "A nuisance subspace.",
    Variable("direction", ("rank", "element"), "float32", "orthonormal nuisance directions"),
    Variable("eigenvalue", ("rank",), "float64", "within-speaker scatter along each"),
    needs="space",
)
VECTORS = declare(
    "vectors",
    "A part of the sessions as a back end compares them.",
    SESSION,
    Variable("vector", ("session", "element"), "float32", "supervector or embedding, after NAP and any projection"),
    voice_data="vectors of background sessions (SVM negatives, Z cohort, impostors for thresholds)",
)
ADAPTED_MODELS = declare(
    "adapted_models",
    "A part of the models that are points of a space, such as GMM-UBM or cosine models.",
    MODEL,
    Variable("vector", ("model", "element"), "float32", "the model's point; for GMMs, the KL supervector"),
    SPEAKER,
    voice_data="speaker models",
)
TEST_SPEAKERS = declare(
    "test_speakers",
    "Marks a part of tests as the background's.",
    SESSION,
    Variable("speaker", ("session",), "int64", "a background test's speaker within the branch's background, or -1"),
)
T_MOMENTS = declare(
    "t_moments",
    "Adds T-norm's terms to a part of tests.",
    SESSION,
    Variable("t_mean", ("session",), "float32", "mean of the test's scores under the T cohort"),
    Variable("t_deviation", ("session",), "float32", "their standard deviation"),
)
T_SCORES = declare(
    "t_scores",
    "Adds adaptive T-norm's scores to a part of tests.",
    SESSION,
    Variable("t_score", ("session", "member"), "float32", "score under each model of the T cohort"),
)
NEIGHBOURS = declare(
    "neighbours",
    "Adds adaptive T-norm's members to a part of models.",
    MODEL,
    Variable("neighbour", ("model", "nearest"), "int64", "rows of the T cohort nearest by the KL bound"),
)
CALIBRATION = declare(
    "calibration",
    "A fusion and calibration.",
    Variable("input", ("input",), "str", "a fused system, or a piece of side information"),
    Variable("weight", ("input",), "float64", "its weight in the log-likelihood ratio; the summary holds the offset"),
)
Z_MOMENTS = declare(
    "z_moments",
    "Adds Z-norm's terms to a part of models.",
    MODEL,
    Variable("z_mean", ("model",), "float32", "mean of the model's scores on the Z cohort"),
    Variable("z_deviation", ("model",), "float32", "their standard deviation"),
)
LISTED_SCORES = declare(
    "listed_scores",
    "A tile of listed trials.",
    Variable("model", ("trial",), "str", "model id"),
    Variable("session", ("trial",), "str", "test session id"),
    Variable("score", ("trial",), "float32", "higher favours the target"),
)
SCORE_MATRIX = declare(
    "score_matrix",
    "A tile of all against all. From sparse coding, the summary holds each session's `concentration`.",
    MODEL,
    SESSION,
    Variable("score", ("model", "session"), "float32", "higher favours the target"),
)
GENDER_GAPS = declare(
    "gender_gaps",
    "How female or male sessions sound, as a log-likelihood ratio per frame.",
    SESSION,
    Variable("gap", ("session",), "float32", "mean log-likelihood under the female UBM less that under the male"),
)
CANDIDATES = declare(
    "candidates",
    "A part of an identification.",
    SESSION,
    Variable("candidate", ("session", "rank"), "str", "the likeliest models, best first"),
    Variable("candidate_score", ("session", "rank"), "float32", "their scores"),
    Variable("score", ("session",), "float32", "higher when the speaker is more surely enrolled"),
)

# The nodes of a trained system are their settings and parents.
SPACE = declare("space", "How statistics become supervectors.", needs="ubm isv nap")
EMBEDDING_SPACE = declare(
    "embedding_space", "How i-vectors or other embeddings become points.", needs="ubm extractor nap projection"
)
IMPOSTORS = declare(
    "impostors",
    "Background sessions that set identification thresholds. If published, the summary holds their `frames` and "
    "gender `gaps`.",
    SESSION,
    Variable("person", ("session",), "int64", "numbers the speakers of these sessions"),
    Variable("branch", ("branch",), "str", "member/route/gender"),
    Variable("speaker", ("session", "branch"), "int64", "the speaker within that branch's background, or -1"),
    Variable("column", ("column",), "str", "a catalog column that routes or the calibration read"),
    Variable("value", ("session", "column"), "str", "its value"),
    needs="features_* tests/*",
)
Z_NORM = declare(
    "z_norm",
    "A cohort of tests.",
    Variable("speaker", ("member",), "int64", "each member's speaker within the background"),
    needs="inner cohort",
)
T_NORM = declare("t_norm", "A cohort of models.", needs="inner cohort")
NEIGHBOUR_SEARCH = declare("neighbour_search", "A cohort of models as supervectors.", needs="space cohort")
NORMALISED = declare("normalised", "A back end with its normalisation.", needs="inner z t neighbours")
SYSTEM = declare(
    "system",
    "A trained system, with the `recipe` as its setting, and a parent named member/route/gender for each branch. "
    "The summary names its `pieces` and, if published, holds its `card` and the `origin` that it was made from.",
    SESSION,
    Variable("speaker", ("session",), "str", "the speaker of each session that trained it, if known"),
    Variable("audio", ("session",), "str", "its file's digest, channel and spans in seconds, if it was read"),
    needs="*/* calibration impostors gallery",
)
GALLERY = declare(
    "gallery",
    "Enrolled models, with an index for each branch. The summary names their `system`, and holds the `facts` of each.",
    MODEL,
    needs="*/*",
)
