"""However a list is damaged, the result is a catalog or a plain message."""

import json
import re
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from miniatures import write

import supervox
from supervox import SupervoxError

RECORDING = {"id": "r", "sources": [{"type": "file", "channels": [0, 1], "source": "r.sph"}]}
LISTS = {
    "kaldi": {
        "wav.scp": "r sph2pipe -c 1 r.sph |\n",
        "segments": "u r 0 1\nv r 1 2\n",
        "utt2spk": "u s\nv s\n",
        "trials": "s v target\n",
    },
    "sre08": {
        "male/short2.trn": "1 e.sph:A\n",
        "short2-short3.ndx": "1 m t.sph:B\n",
        "short2-short3.trial.key": "header\n1,t,b,target,N,N,N,N,N,Y,Y,N\n",
        "short2.model.key": "1,m,e:a,9\n",
    },
    "sre18": {
        "x_enrollment.tsv": "modelid\tsegmentid\tside\nm\te.sph\ta\n",
        "x_trial_key.tsv": "modelid\tsegmentid\tside\ttargettype\nm\tt.sph\ta\ttarget\n",
    },
    "lhotse": {
        "recordings.jsonl": json.dumps(RECORDING),
        "supervisions.jsonl": json.dumps({"id": "s", "recording_id": "r", "start": 0, "duration": 1, "channel": 1}),
    },
    "sidekit": {"idmap.txt": "m e 0 100\n", "key.txt": "m t target\n"},
    "voxceleb": {"veri_test.txt": "1 a/b/1.wav a/c/1.wav\n", "vox1_meta.csv": "a\tA\tf\n"},
}


@pytest.mark.parametrize("layout", LISTS)
@settings(derandomize=True, deadline=None, max_examples=8)
@given(data=st.data())
def test_damaged_lists(layout, data):
    name = data.draw(st.sampled_from(list(LISTS[layout])))
    words = re.findall(r'"\w*"|\w+|\W', LISTS[layout][name])
    start, length = data.draw(st.integers(0, len(words))), data.draw(st.sampled_from([1, 2, 99]))
    words[start : start + length] = [data.draw(st.sampled_from(["", "\n", "null", "-1", "[]", "1e999", '"', ", é"]))]
    with tempfile.TemporaryDirectory() as folder, suppress(SupervoxError):
        source = write(Path(folder, "in"), LISTS[layout] | {name: "".join(words)})
        assert len(supervox.import_corpus(layout, source, Path(folder, "out")).sessions)
