"""Cuts the structs that may grow back to their size in a baseline: trim_abi.py BASELINE NEW

abidiff can then object to every difference that is left. Its own way to allow members at the end
of a struct also hides changes to the other members.
"""

import sys
from xml.etree import ElementTree

# The structs whose size the other side is told, or that only the host allocates.
GROWING = """ge_call ge_delegate ge_engine_options ge_event ge_frame ge_frame_format ge_host
    ge_importer ge_io ge_kernel ge_model_options ge_more_phases ge_node_spec ge_op ge_plugin ge_port
    ge_rewrite ge_setup ge_source_info ge_stream_options ge_tensor_reader""".split()
STRUCTS = ".//class-decl[@size-in-bits]"


def main(baseline: str, new: str) -> None:
    sizes = {
        struct.attrib["name"]: int(struct.attrib["size-in-bits"])
        for struct in ElementTree.parse(baseline).iterfind(STRUCTS)
        if struct.attrib["name"] in GROWING
    }
    tree = ElementTree.parse(new)
    for struct in tree.iterfind(STRUCTS):
        size = sizes.get(struct.attrib["name"], sys.maxsize)
        for member in struct.findall("data-member"):
            if int(member.attrib["layout-offset-in-bits"]) >= size:
                struct.remove(member)
                struct.set("size-in-bits", str(size))
    tree.write(new)


if __name__ == "__main__":
    main(*sys.argv[1:])
