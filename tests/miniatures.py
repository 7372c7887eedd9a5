"""Tiny corpora in other people's layouts."""

from itertools import product

import numpy as np

SPEAKERS = [(str(9000 + n), "fm"[n % 2]) for n in range(12)]
CONDITIONS = {"sre04": "1side", "sre05": "1conv4w", "sre06": "1conv4w", "sre08": "short2", "sre10": "core"}
SEXES = {"f": "female", "m": "male"}


def write(root, files):
    """Text, lines or bytes, by path."""
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str | bytes) else "".join(f"{line}\n" for line in content)
        (root / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return root


def sphere(*sides):
    """16-bit samples at 8 kHz."""
    fields = f"channel_count -i {len(sides)}\nsample_count -i {len(sides[0])}\nsample_rate -i 8000\n"
    header = f"NIST_1A\n   1024\n{fields}sample_n_bytes -i 2\nsample_byte_format -s2 01\nend_head\n"
    return header.encode().ljust(1024) + np.stack(sides, 1).astype("<i2").tobytes()


def nist(root, year, first_speaker=0):
    """Speaker N enrols model 4N on trN, and is tested on teN, and in some years on miN. Odd speakers are on side B."""
    people = [(str(int(who) + first_speaker), sex, n, "AB"[n % 2]) for n, (who, sex) in enumerate(SPEAKERS)]
    train, files, listed = CONDITIONS[year], {}, []
    test = "short3" if year == "sre08" else train
    kinds = {"te": test} | ({"mi": "1convmic"} if year in ("sre05", "sre06") else {})
    for who, sex, n, side in people:
        for kind in ("tr", *kinds):
            files[f"disc{n % 2}/data/{kind}{n}.sph"] = f"{year}{kind}{n}"
            listed.append(f"{who} {sex} sre20{year[3:]} {kind}{n} {side}")
        entry = {"sre04": f"tr{n}.sph", "sre10": f"{sex} phonecall/tel/tr{n}.sph:{side}"}.get(year, f"tr{n}.sph:{side}")
        folder = "train" if year == "sre10" else f"train/{SEXES[sex]}"
        files.setdefault(f"{folder}/{train}.trn", []).append(f"4{n} {entry}")
        if year == "sre04":
            files[f"disc0/data/ex{n}.sph"] = f"ex{n}"
            listed.append(f"{who} {sex} sre2004 ex{n} A")
            files.setdefault(f"{folder}/8sides.trn", []).extend([f"8{n} tr{n}.sph,ex{n}.sph", f"9{n} ex{n}.sph"])
    key = ["model_id,segment_id,channel,trial_type,1,2,3,4,5,6,7,8"] * (year == "sre08")
    for (_, sex, m, _), (_, other, n, side), (kind, name) in product(people, people, kinds.items()):
        if sex != other:
            continue
        entry = {"sre04": f"te{n}", "sre08": f"te{n}.sph:{side}", "sre10": f"interview/3min/te{n}.sph:{side}"}
        files.setdefault(f"trials/{train}-{name}.ndx", []).append(f"4{m} {sex} {entry.get(year, f'{kind}{n} {side}')}")
        if year == "sre04":
            files.setdefault("trials/8sides-1side.ndx", []).append(f"8{m} {sex} te{n}")
        flags = "N,N,N,N,Y,N,N,N" if n < 2 else "N,N,N,N,N,Y,Y,N"
        flags = f"{'NY'[n < 11]},{flags},N" if year == "sre10" else flags
        key.append(f"4{m},te{n},{side.lower()},{'target' if m == n else 'nontarget'},{flags}")
    if year == "sre08":
        files["keys/trial-keys/NIST_SRE08_short2-short3.trial.key"] = key[:1] + key[:0:-1]
        models = [f"4{n},{sex},tr{n}:{side.lower()},{who},x" for who, sex, n, side in people]
        files["keys/model-keys/NIST_SRE08_short2.model.key"] = ["model_id,gender,segment_id,speaker_id,x", *models]
    elif year == "sre10":
        files["keys/core-core.trialkey.csv"] = key
        files["keys/core.modelkey.csv"] = [f"4{n},{who if n else 'NOT_SCORED'}" for who, _, n, _ in people]
    else:
        files["speaker_list"] = [*listed, "1 f sre2012 tr0 A"]
    return write(root, files)


def librispeech(root, subsets=("dev-clean",), audio=lambda speaker, take: b"x"):
    files = {"SPEAKERS.TXT": ["; a comment", ";ID |SEX| SUBSET |MINUTES| NAME"]}
    for n, (who, sex) in enumerate(SPEAKERS):
        subset = subsets[n * len(subsets) // len(SPEAKERS)]
        files["SPEAKERS.TXT"].append(f"{who} | {sex.upper()} | {subset} | 8.02 | |A|Name")
        for take, (chapter, number) in enumerate(product((11, 12), range(2))):
            files[f"{subset}/{who}/{chapter}/{who}-{chapter}-{number:04}.flac"] = audio(n, take)
            files[f"{subset}/{who}/{chapter}/{who}-{chapter}.trans.txt"] = "WORDS"
    return write(root, files)


def voxceleb(root):
    files = {f"wav/id{who}/-vid{n}/00001.wav": "x" for (who, _), n in product(SPEAKERS, range(2))}
    files["vox1_meta.csv"] = ["VoxCeleb1 ID\tVGGFace1 ID\tGender\tSet", *(f"id{w}\tA B\t{s}\tdev" for w, s in SPEAKERS)]
    pairs = [(1, 9000, 9000), (0, 9000, 9001), (0, 9000, 9001), (1, 9001, 9001)]
    files["veri_test2.txt"] = [f"{same} id{a}/-vid0/00001.wav id{b}/-vid1/00001.wav" for same, a, b in pairs]
    return write(root, files)


def folders(root):
    return write(root, {f"{who}/{take}.wav": "x" for (who, _), take in product(SPEAKERS, "abc")})
