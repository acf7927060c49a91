"""A model reads only from its own folder, and from those that the caller allows."""

import os

import numpy as np
import onnx
import pytest
from harness import assert_same, gengine, run_outputs
from safetensors.numpy import save_file

SECRET = np.arange(300, dtype="float32")
OUTSIDE = "leads outside the model's folder"
CALL = "nodes: [{op: Call, graph: g, out: w}]"
# Each way to name a file, and the one that it needs.
WAYS = {
    "constant": ("w.npy", "constants: {w: {file: PATH}}"),
    "default": ("w.npy", "inputs: {w: {type: float32, default: {file: PATH}}}"),
    "attribute": ("w.npy", "nodes: [{op: Constant, value: {file: PATH}, out: w}]"),
    "weights": ("w.safetensors", "weights: PATH"),
    "import": ("w.yaml", CALL + "\nsubgraphs: {g: {import: PATH}}"),
    "import's weights": (
        "w.safetensors",
        CALL + "\nsubgraphs: {g: {import: w.yaml, weights: PATH}}",
    ),
}


def fill(folder):
    folder.mkdir(parents=True)
    np.save(folder / "w.npy", SECRET)
    save_file({"w": SECRET}, folder / "w.safetensors")
    (folder / "w.yaml").write_text("{gengine: 1, weights: w.safetensors, outputs: [w]}")


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    """The outer folder's name starts with that of the graph's own."""
    monkeypatch.chdir(tmp_path)
    for name in ("own", "own/below", "owner"):
        fill(tmp_path / name)
    os.symlink("../owner", "own/out")
    os.symlink("below", "own/in")


def write_graph(way, folder, path="own/graph.yaml"):
    name, text = WAYS[way]
    with open(path, "w") as file:
        file.write(f"gengine: 1\noutputs: [w]\n{text}\n".replace("PATH", f"{folder}/{name}"))
    return path


@pytest.mark.parametrize("way", WAYS)
def test_no_path_leads_out_unless_its_folder_is_allowed(tmp_path, way):
    for folder in ("../owner", tmp_path / "owner", "out", "below/../../owner"):
        graph = write_graph(way, folder)
        done = gengine("run", graph, "--allow-dir", "own/below", status=1)
        assert OUTSIDE in done.stderr and "--allow-dir" in done.stderr and not done.stdout
        assert_same(run_outputs(tmp_path, graph, "--allow-dir", "own/out")[0], SECRET)


@pytest.mark.parametrize("way", WAYS)
def test_any_path_that_stays_inside_will_do(tmp_path, way):
    for folder in (".", "in", "../own/below", tmp_path / "own"):
        assert_same(run_outputs(tmp_path, write_graph(way, folder))[0], SECRET)


def test_the_error_does_not_tell_what_exists_outside():
    for folder in ("../nowhere", "out/nowhere", "/nowhere"):
        assert OUTSIDE in gengine("run", write_graph("constant", folder), status=1).stderr
    assert "No such file" in gengine("run", write_graph("constant", "nowhere"), status=1).stderr


def test_an_import_has_only_its_own_folder():
    write_graph("constant", "..", "own/below/w.yaml")
    assert OUTSIDE in gengine("run", write_graph("import", "below"), status=1).stderr


def test_a_link_to_an_open_file_leads_nowhere():
    with open("owner/w.npy") as file:
        os.remove("owner/w.npy")
        os.remove("own/w.npy")
        os.symlink(f"/proc/self/fd/{file.fileno()}", "own/w.npy")
        done = gengine("run", write_graph("constant", "."), status=1, pass_fds=[file.fileno()])
    assert OUTSIDE in done.stderr


def test_a_graph_from_a_pipe_does_not_own_the_devices():
    text = "{gengine: 1, constants: {w: {file: shm/x.bin}}, outputs: [w]}"
    assert OUTSIDE in gengine("run", "/dev/stdin", input=text, status=1).stderr


def test_a_download_cache_links_all_files_into_one_folder(tmp_path):
    os.mkdir("snapshot")
    for name in ("w.yaml", "w.safetensors"):
        os.symlink(f"../owner/{name}", f"snapshot/{name}")
    assert_same(run_outputs(tmp_path, "snapshot/w.yaml")[0], SECRET)


def test_the_callers_paths_are_allowed(tmp_path):
    graph = write_graph("weights", "../nowhere")
    assert_same(run_outputs(tmp_path, graph, "--weights", "owner/w.safetensors")[0], SECRET)
    assert "cannot allow" in gengine("run", "own/w.yaml", "--allow-dir", "x", status=1).stderr


@pytest.mark.parametrize("way", WAYS)
def test_convert_gathers_a_scattered_graph_into_one_folder(tmp_path, way):
    command = ("convert", write_graph(way, "../owner"), "-o", "own/whole.yaml")
    assert OUTSIDE in gengine(*command, status=1).stderr
    gengine(*command, "--allow-dir", "owner")
    assert_same(run_outputs(tmp_path, "own/whole.yaml")[0], SECRET)


def test_an_onnx_tensor_file_names_its_data_by_the_same_rule(tmp_path):
    SECRET.tofile("owner/w.bin")
    tensor = onnx.numpy_helper.from_array(SECRET)
    onnx.external_data_helper.set_external_data(tensor, "../owner/w.bin")
    tensor.ClearField("raw_data")
    (tmp_path / "own/w.pb").write_bytes(tensor.SerializeToString())
    (tmp_path / "own/w.yaml").write_text("{gengine: 1, constants: {w: {file: w.pb}}, outputs: w}")
    assert OUTSIDE in gengine("run", "own/w.yaml", status=1).stderr
    assert_same(run_outputs(tmp_path, "own/w.yaml", "--allow-dir", ".")[0], SECRET)


def test_a_device_is_not_read_even_where_it_is_allowed(tmp_path):
    (tmp_path / "w.yaml").write_text("{gengine: 1, constants: {w: {file: /dev/zero}}, outputs: w}")
    assert "not a regular file" in gengine("run", "w.yaml", "--allow-dir", "/", status=1).stderr
