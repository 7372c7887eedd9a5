"""Every kind of artifact, and every variable in it."""

from supervox.store.schema import Kind, Variable

KINDS: dict[str, Kind] = {}


def _kind(name: str, meaning: str, *variables: Variable, needs: str = "") -> Kind:
    return KINDS.setdefault(name, Kind(name, meaning, variables, tuple(needs.split())))


_SESSION = Variable("session", ("session",), "str", "session id")
_MODEL = Variable("model", ("model",), "str", "model id")
_FRAME_COUNT = Variable(
    "frame_count", ("session",), "int64", "the session's speech frames", (("sample_dimension", "frame"),)
)
_SPEAKER = Variable("speaker", ("model",), "int64", "a cohort model's speaker within the background; -1 for others")

INDEX = _kind(
    "index",
    "A table that grows with the corpus, as a list of parts. It needs all of them.",
    Variable("digest", ("part", "layer"), "str", "each part, then the parts that add variables to its rows"),
    Variable("row_count", ("part",), "int64", "how many rows are taken from it", (("sample_dimension", "row"),)),
    Variable("id", ("row",), "str", "the session or model of each row taken; score tiles are taken whole"),
)
FILES = _kind(
    "files",
    "Audio files, identified.",
    Variable("sha256", ("file",), "str", "the digest of the file's bytes"),
    Variable("seconds", ("file",), "float64", "its duration"),
    Variable("problem", ("file",), "str", "why it cannot be used, or nothing"),
)
FEATURES = _kind(
    "features",
    "A part of the features. The summary holds each session's `frames`, and any `problems`.",
    _SESSION,
    _FRAME_COUNT,
    Variable("features", ("frame", "dimension"), "float16", "speech frames, session after session"),
)
SAMPLE = _kind(
    "sample",
    "Frames that start a UBM.",
    Variable("features", ("frame", "dimension"), "float16", "frames drawn at random"),
)
UBM = _kind(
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
STATISTICS = _kind(
    "statistics",
    "A part of the sessions' statistics under a UBM.",
    _SESSION,
    Variable("count", ("session", "component"), "float32", "sum of posteriors"),
    Variable("centred", ("session", "component", "dimension"), "float32", "sum of posterior * (frame - UBM mean)"),
)
FACTORS = _kind(
    "factors",
    "An i-vector extractor or, with a `relevance` among its settings, ISV's subspace of session variability.",
    Variable("loadings", ("component", "dimension", "factor"), "float32", "offsets of the UBM's means, in deviations"),
    Variable("log_ratio", ("em_pass",), "float64", "per frame, in nats over the UBM, of the model going into the pass"),
    needs="ubm",
)
EMBEDDINGS = _kind(
    "embeddings",
    "A part of the sessions' i-vectors, or of their embeddings from outside.",
    _SESSION,
    Variable("embedding", ("session", "value"), "float32", "as extracted"),
)
PROJECTION = _kind(
    "projection",
    "Centring, and any whitening, LDA and WCCN, of embeddings after NAP.",
    Variable("mean", ("value",), "float32", "subtracted first"),
    Variable("matrix", ("value", "element"), "float32", "multiplies the centred embedding from the right"),
)
PLDA = _kind(
    "plda",
    "A two-covariance model.",
    Variable("mean", ("element",), "float64", "of the speakers' means"),
    Variable("between", ("element", "other"), "float64", "covariance of the speakers' means"),
    Variable("within", ("element", "other"), "float64", "covariance of a speaker's sessions"),
)
NAP = _kind(
    "nap",
    "A nuisance subspace.",
    Variable("direction", ("rank", "element"), "float32", "orthonormal nuisance directions"),
    Variable("eigenvalue", ("rank",), "float64", "within-speaker scatter along each"),
    needs="space",
)
VECTORS = _kind(
    "vectors",
    "A part of the sessions as a back end compares them.",
    _SESSION,
    Variable("vector", ("session", "element"), "float32", "supervector or embedding, after NAP and any projection"),
)
GRAM = _kind(
    "gram",
    "Rows of the Gram matrix of an SVM's negatives.",
    _SESSION,
    Variable("product", ("session", "other"), "float32", "inner products of the negatives; zero above the diagonal"),
)
SVM_MODELS = _kind(
    "svm_models",
    "A part of the SVM models.",
    _MODEL,
    Variable("weight", ("model", "element"), "float32", "w of the decision value w . x + b"),
    Variable("bias", ("model",), "float32", "b"),
    Variable("product", ("model", "negative"), "float32", "inner product of the model's supervector and each negative"),
    Variable("mixture", ("model", "negative"), "float32", "weights of the negatives' point nearest to the model"),
    Variable("square", ("model",), "float32", "squared length of the model's supervector"),
    _SPEAKER,
)
ADAPTED_MODELS = _kind(
    "adapted_models",
    "A part of the GMM-UBM or cosine models.",
    _MODEL,
    Variable("vector", ("model", "element"), "float32", "the model's point; for GMMs, the KL supervector"),
    _SPEAKER,
)
PLDA_MODELS = _kind(
    "plda_models",
    "A part of the PLDA models.",
    _MODEL,
    Variable("weight", ("model", "element"), "float32", "of the ratio's term that is linear in the test"),
    Variable("bias", ("model",), "float32", "its constant term"),
    Variable("sessions", ("model",), "int64", "how many enrolled it, which sets the quadratic term"),
    _SPEAKER,
)
SUPPORT = _kind(
    "support",
    "How often each candidate negative is a support vector, for a part of the background as targets.",
    Variable("uses", ("negative",), "int64", "the SVMs that it supports"),
)
ATOMS = _kind(
    "atoms",
    "A part of the sparse models. The summary counts its `atoms`.",
    _MODEL,
    Variable("atom_count", ("model",), "int64", "the model's atoms", (("sample_dimension", "atom"),)),
    Variable("atoms", ("atom", "element"), "float32", "supervectors of stretches of speech, model after model"),
    _SPEAKER,
)
OWN_GMMS = _kind(
    "own_gmms",
    "A part of the models that are GMMs of their own.",
    _MODEL,
    Variable("component_count", ("model",), "int64", "the model's Gaussians", (("sample_dimension", "component"),)),
    Variable("weights", ("component",), "float64", "mixture weights, model after model"),
    Variable("means", ("component", "dimension"), "float64", "component means"),
    Variable("variances", ("component", "dimension"), "float64", "diagonal variances"),
    _SPEAKER,
)
TEST_SPEAKERS = _kind(
    "test_speakers",
    "Marks a part of tests as the background's.",
    _SESSION,
    Variable("speaker", ("session",), "int64", "a background test's speaker within the branch's background, or -1"),
)
TOP_COMPONENTS = _kind(
    "top_components",
    "Adds to a part of the features, for GMM-UBM scoring.",
    _SESSION,
    _FRAME_COUNT,
    Variable("top_component", ("frame", "top"), "uint16", "the frame's likeliest components under the UBM"),
    Variable("log_posterior", ("frame", "top"), "float32", "their log posteriors among themselves"),
)
T_MOMENTS = _kind(
    "t_moments",
    "Adds T-norm's terms to a part of tests.",
    _SESSION,
    Variable("t_mean", ("session",), "float32", "mean of the test's scores under the T cohort"),
    Variable("t_deviation", ("session",), "float32", "their standard deviation"),
)
T_SCORES = _kind(
    "t_scores",
    "Adds adaptive T-norm's scores to a part of tests.",
    _SESSION,
    Variable("t_score", ("session", "member"), "float32", "score under each model of the T cohort"),
)
NEIGHBOURS = _kind(
    "neighbours",
    "Adds adaptive T-norm's members to a part of models.",
    _MODEL,
    Variable("neighbour", ("model", "nearest"), "int64", "rows of the T cohort nearest by the KL bound"),
)
CALIBRATION = _kind(
    "calibration",
    "A fusion and calibration.",
    Variable("input", ("input",), "str", "a fused system, or a piece of side information"),
    Variable("weight", ("input",), "float64", "its weight in the log-likelihood ratio; the summary holds the offset"),
)
Z_MOMENTS = _kind(
    "z_moments",
    "Adds Z-norm's terms to a part of models.",
    _MODEL,
    Variable("z_mean", ("model",), "float32", "mean of the model's scores on the Z cohort"),
    Variable("z_deviation", ("model",), "float32", "their standard deviation"),
)
LISTED_SCORES = _kind(
    "listed_scores",
    "A tile of listed trials.",
    Variable("model", ("trial",), "str", "model id"),
    Variable("session", ("trial",), "str", "test session id"),
    Variable("score", ("trial",), "float32", "higher favours the target"),
)
SCORE_MATRIX = _kind(
    "score_matrix",
    "A tile of all against all. From sparse coding, the summary holds each session's `concentration`.",
    _MODEL,
    _SESSION,
    Variable("score", ("model", "session"), "float32", "higher favours the target"),
)
GENDER_GAPS = _kind(
    "gender_gaps",
    "How female or male sessions sound.",
    _SESSION,
    Variable("gap", ("session",), "float32", "mean log-likelihood under the female UBM less that under the male"),
)
CANDIDATES = _kind(
    "candidates",
    "A part of an identification.",
    _SESSION,
    Variable("candidate", ("session", "rank"), "str", "the likeliest models, best first"),
    Variable("candidate_score", ("session", "rank"), "float32", "their scores"),
    Variable("score", ("session",), "float32", "higher when the speaker is more surely enrolled"),
)

# The nodes of a trained system are their settings and parents.
SPACE = _kind("space", "How statistics become supervectors.", needs="ubm isv nap")
EMBEDDING_SPACE = _kind(
    "embedding_space", "How i-vectors or outside embeddings become points.", needs="ubm extractor nap projection"
)
COSINE = _kind("cosine", "The cosine back end.", needs="space")
LINEAR_GMM = _kind("linear_gmm", "The back end that scores GMMs from statistics alone.", needs="space")
PLDA_SCORER = _kind("plda_scorer", "The PLDA back end.", needs="space plda")
SVM = _kind(
    "svm",
    "The SVM back end.",
    _SESSION,
    Variable("speaker", ("session",), "int64", "each negative's speaker within the background"),
    needs="space negatives gram",
)
GMM = _kind("gmm", "The GMM-UBM back end.", needs="space")
ATOMISER = _kind("atomiser", "How speech becomes atoms.", needs="space background")
SPARSE = _kind("sparse", "The sparse back end.", needs="atomiser background")
OWN_GMM = _kind("own_gmm", "The back end that trains a GMM for each speaker.", needs="ubm")
IMPOSTORS = _kind(
    "impostors",
    "Background sessions that set identification thresholds. If published, the summary holds their `frames` and "
    "gender `gaps`.",
    _SESSION,
    Variable("person", ("session",), "int64", "numbers the speakers of these sessions"),
    Variable("branch", ("branch",), "str", "member/route/gender"),
    Variable("speaker", ("session", "branch"), "int64", "the speaker within that branch's background, or -1"),
    Variable("column", ("column",), "str", "a catalog column that routes or the calibration read"),
    Variable("value", ("session", "column"), "str", "its value"),
    needs="features_* tests/*",
)
Z_NORM = _kind(
    "z_norm",
    "A cohort of tests.",
    Variable("speaker", ("member",), "int64", "each member's speaker within the background"),
    needs="inner cohort",
)
T_NORM = _kind("t_norm", "A cohort of models.", needs="inner cohort")
NEIGHBOUR_SEARCH = _kind("neighbour_search", "A cohort of models as supervectors.", needs="space cohort")
NORMALISED = _kind("normalised", "A back end with its normalisation.", needs="inner z t neighbours")
SYSTEM = _kind(
    "system",
    "A trained system, with the `recipe` as its setting, and a parent named member/route/gender for each branch. "
    "The summary names its `pieces` and, if published, holds its `card` and the `origin` that it was made from.",
    _SESSION,
    Variable("speaker", ("session",), "str", "the speaker of each session that trained it, if known"),
    Variable("audio", ("session",), "str", "its file's digest, channel and spans in seconds, if it was read"),
    needs="*/* calibration impostors gallery",
)
GALLERY = _kind(
    "gallery",
    "Enrolled models, with an index for each branch. The summary names their `system`, and holds the `facts` of each.",
    _MODEL,
    needs="*/*",
)
