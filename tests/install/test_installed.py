"""What `make install` gives: the command, the libraries, the headers and the package files."""

import json
import re
import shutil
import subprocess

import pytest
from harness import ROOT

STRICT = "-Wall -Wextra -Wpedantic -Werror"
COMPILERS = {"c": "cc -x c -std=c11", "c++": "c++ -x c++ -std=c++11"}
DIGIT = f"{ROOT}/graphs/digits.yaml {ROOT}/graphs/digit.png"
SYSTEM_LIBRARY = re.compile(r"lib(c|m|dl|pthread)\.so|libyaml-|ld-linux")


@pytest.fixture
def shell(installed, tmp_path):
    """Runs a command in an empty folder, with PREFIX set, and gives its standard output."""

    def run(command):
        done = subprocess.run(
            ["bash", "-e", "-o", "pipefail", "-c", command],
            cwd=tmp_path,
            env={**installed.environment, "PREFIX": str(installed.prefix)},
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def test_a_moved_installation_finds_its_own_plugins_and_has_its_graphs(shell, tmp_path):
    shell("mkdir moved && cp -a $PREFIX/{bin,lib,share} moved")
    plugins = json.loads(shell("moved/bin/gengine plugins --json"))["plugins"]
    bundled = {"ops", "cpu", "onnx", "tflite", "mindspore", "microsoft", "ml"}
    assert bundled <= {p["name"] for p in plugins}
    for plugin in plugins[1:]:
        assert plugin["path"] == f"{tmp_path}/moved/lib/gengine/{plugin['name']}.so"
        assert plugin["error"] is None
    graphs = "moved/share/gengine/graphs"
    assert "111" in shell(f"moved/bin/gengine run {graphs}/collatz.yaml -i 27")
    shipped = {path.name for path in (ROOT / "graphs").iterdir() if path.is_file()}
    assert set(shell(f"ls {graphs}").split()) == shipped - {"Makefile.am"}


def test_the_headers_the_man_page_and_the_completion_are_installed(shell):
    assert shell("ls $PREFIX/include/gengine").split() == ["gengine.h", "kit", "plugin.h"]
    shell("ls $PREFIX/share/{man/man1/gengine.1,bash-completion/completions/gengine}")


@pytest.mark.parametrize("language", COMPILERS)
def test_a_program_builds_by_pkg_config(shell, language):
    flags = "$(pkg-config --cflags --libs gengine)"
    shell(f"{COMPILERS[language]} {STRICT} {ROOT}/examples/embed.c {flags} -o embed")
    assert shell(f"./embed {DIGIT}").startswith("class 3,")
    shell(f"{COMPILERS[language]} {STRICT} {ROOT}/examples/stream.c {flags} -o stream")
    assert shell(f"./stream {ROOT}/graphs/total.yaml") == "frame 0: 3\nframe 1: 10\nframe 2: 21\n"


@pytest.mark.skipif(not shutil.which("cmake"), reason="needs CMake")
def test_c_and_cpp_programs_build_by_cmake(shell):
    shell(f"""
        cat {ROOT}/examples/embed.c | tee embed.c > embed.cpp
        cp {ROOT}/examples/stream.c .
        cat {ROOT}/examples/CMakeLists.txt - > CMakeLists.txt <<< '
            enable_language(CXX)
            find_package(gengine 1.0 REQUIRED)
            add_executable(embed_cpp embed.cpp)
            target_link_libraries(embed_cpp PRIVATE gengine::gengine)'
        cmake -B build -DCMAKE_PREFIX_PATH=$PREFIX && cmake --build build""")
    for program in ("embed", "embed_cpp"):
        assert shell(f"build/{program} {DIGIT}").startswith("class 3,")
    assert shell(f"build/stream {ROOT}/graphs/total.yaml").endswith("frame 2: 21\n")


@pytest.mark.parametrize("language", COMPILERS)
def test_the_plugin_header_is_enough_for_a_plugin(shell, tmp_path, language):
    (tmp_path / "empty.c").write_text(
        "#include <gengine/plugin.h>\n"
        "static ge_status init(ge_registry *registry) { return ge_register_ops(registry, 0, 0); }\n"
        'GE_PLUGIN(empty, "nothing at all", init);\n'
    )
    flags = "-shared -fPIC -fvisibility=hidden -Wl,-z,defs -I$PREFIX/include"
    shell(f"{COMPILERS[language]} {STRICT} {flags} empty.c -o empty.so")
    assert "empty: nothing at all" in shell("gengine plugins --plugin-dir .")


def test_each_header_of_the_kit_is_installed_and_stands_alone(shell):
    kit = ROOT / "include/gengine/kit"
    headers = sorted(str(path.relative_to(kit)) for path in kit.rglob("*.h"))
    installed = shell("find $PREFIX/include/gengine/kit -type f -printf '%P '")
    assert sorted(installed.split()) == headers
    for header in headers:
        compiler = f"{COMPILERS['c']} {STRICT} -D_XOPEN_SOURCE=700 -fsyntax-only -I$PREFIX/include"
        shell(f"echo '#include <gengine/kit/{header}>' | {compiler} -")


def test_a_bundled_plugin_builds_from_its_own_folder_and_the_installed_headers(shell):
    shell(f"""
        cp -r {ROOT}/plugins/onnx source && mkdir own
        sed -i 's/GE_PLUGIN(onnx,/GE_PLUGIN(copy,/' source/plugin.c
        cc -shared -fPIC -Wl,-z,defs -Isource $(pkg-config --cflags gengine) \
            $(find source -name '*.c') -lm -o own/copy.so""")
    plugins = json.loads(shell("gengine plugins --json --plugin-dir own"))["plugins"]
    assert (plugins[-1]["name"], plugins[-1]["error"]) == ("copy", None)


@pytest.mark.parametrize("kind", ["op", "delegate"])
def test_a_new_plugin_builds_and_its_test_can_fail(shell, kind):
    shell(f"gengine new-plugin {kind} my-{kind}/")
    assert shell(f"make -s -C my-{kind} check CFLAGS='{STRICT}'") == "1 passed, 0 failed\n"
    assert "example" not in shell(f"cat my-{kind}/my_{kind}.c")
    shell(f"! gengine new-plugin {kind} my-{kind}")
    shell(f"cd my-{kind} && cp test_data_set_0/{{input,output}}_0.npy && ! make check")


def test_a_static_program_has_only_the_plugins_that_it_names(shell, tmp_path):
    (tmp_path / "single.c").write_text("""
        #include <gengine/gengine.h>
        #include <stdio.h>
        extern const ge_plugin ge_plugin_ops, ge_plugin_cpu, ge_plugin_onnx, ge_plugin_tflite,
            ge_plugin_example;
        static bool print(void *stream, const char *text, size_t length) {
            return fwrite(text, 1, length, stream) == length;
        }
        int main(void) {
            const ge_plugin *plugins[] = {&ge_plugin_ops, &ge_plugin_cpu, &ge_plugin_onnx,
                                          &ge_plugin_tflite, &ge_plugin_example, NULL};
            ge_engine_options options = {sizeof options, .skip_bundled = true, .plugins = plugins};
            ge_engine *engine = NULL;
            return ge_engine_create(&options, &engine, NULL) ||
                   ge_engine_report(engine, GE_REPORT_JSON, print, stdout, NULL);
        }""")
    shell(f"""cc -static single.c {ROOT}/plugins/examples/op/op.c -o single \
        $PREFIX/lib/gengine/{{ops,cpu,onnx,tflite}}.a \
        $(pkg-config --static --cflags --libs gengine)""")
    plugins = json.loads(shell("./single"))["plugins"]
    assert [(plugin["name"], plugin["path"], plugin["error"]) for plugin in plugins] == [
        (name, None, None) for name in ("core", "ops", "cpu", "onnx", "tflite", "example")
    ]


def test_the_stripped_libraries_are_small(shell, tmp_path):
    shell("cp $PREFIX/lib/libgengine.so $PREFIX/lib/gengine/{ops,cpu,onnx,tflite}.so . && strip *")
    sizes = {path.name: path.stat().st_size for path in tmp_path.iterdir()}
    assert sizes["libgengine.so"] <= 400_000
    assert sum(sizes.values()) <= 2_500_000, sizes


def exported(shell, library):
    return {line.split()[-1] for line in shell(f"nm -D --defined-only {library}").splitlines()}


def test_the_library_exports_just_what_its_header_declares(shell):
    header = (ROOT / "include" / "gengine" / "gengine.h").read_text()
    declared = set(re.findall(r"^GE_API [^(]*\b(ge_\w+)\(", header, re.M))
    assert exported(shell, "$PREFIX/lib/libgengine.so") == declared


def test_the_library_has_a_soname_and_needs_only_libc_and_libyaml(shell):
    dynamic = shell("objdump -p $PREFIX/lib/libgengine.so")
    assert re.findall(r"SONAME +(\S+)", dynamic) == ["libgengine.so.1"]
    assert [n for n in re.findall(r"NEEDED +(\S+)", dynamic) if not SYSTEM_LIBRARY.match(n)] == []


def test_each_plugin_exports_one_symbol_and_does_not_link_the_library(shell):
    for plugin in shell("ls $PREFIX/lib/gengine/*.so").split():
        assert exported(shell, plugin) == {"ge_plugin_entry"}
        assert "libgengine" not in shell(f"objdump -p {plugin} | grep NEEDED")
