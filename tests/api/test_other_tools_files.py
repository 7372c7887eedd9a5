import supervox


def test_scores_may_repeat_a_trial_as_voxcelebs_lists_do(tmp_path):
    trials = ["id1/a/1.wav id1/b/1.wav", "id1/a/1.wav id2/b/1.wav", "id1/a/1.wav id2/b/1.wav"]
    for name, values in (("key", (1, 0, 0)), ("scores", (0.9, 0.2, 0.2))):
        (tmp_path / f"{name}.txt").write_text("".join(f"{a} {b}\n" for a, b in zip(values, trials, strict=True)))
    assert supervox.evaluate(tmp_path / "scores.txt", tmp_path / "key.txt")["eer"] == 0


def test_beside_a_nist_key_the_catalog_may_spell_sides_otherwise(tmp_path):
    (tmp_path / "sessions.csv").write_text("session,path,speaker,room\nxa_A,x.sph,s1,hall\nxb.sph:B,y.sph,s2,hall\n")
    (tmp_path / "key.tsv").write_text("modelid\tsegmentid\tside\ttargettype\nm\txa\ta\ttarget\nm\txb\tb\tnontarget\n")
    (tmp_path / "scores.csv").write_text("model,session,score\nm,xa_A,2\nm,xb.sph:B,-1\n")
    found = supervox.evaluate(tmp_path / "scores.csv", tmp_path / "key.tsv", catalog=tmp_path, by="room")
    assert found["by"]["room"]["hall"]["eer"] == 0
