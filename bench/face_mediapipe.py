"""MediaPipe's own face mesh, in static image mode, driven through its bindings alone.

The package around the bindings would need JAX and an old protobuf, and only adds time.
"""

import importlib.util
from pathlib import Path
from typing import Any

import numpy as np
from face_script import Array

# A NormalizedLandmark, as a field of its list: two bytes, and then a tag before each float.
LANDMARK = np.dtype([("head", "u1", 2), ("fields", [("tag", "u1"), ("value", "<f4")], 3)])


def load_bindings(folder: Path) -> Any:
    path = next(folder.glob("mediapipe/python/_framework_bindings.*"))
    spec = importlib.util.spec_from_file_location("_framework_bindings", path)
    assert spec
    bindings = importlib.util.module_from_spec(spec)
    bindings.resource_util.set_resource_dir(str(folder))
    return bindings


class MediaPipeMesh:
    def __init__(self, bindings: Any, folder: Path, threads: int) -> None:
        """With more than one thread, its two networks get them too, which its Python never does."""
        path = folder / "mediapipe/modules/face_landmark/face_landmark_front_cpu.binarypb"
        make_graph = bindings.calculator_graph.CalculatorGraph
        text = make_graph(binary_graph_path=str(path)).text_config
        text = text.replace("xnnpack {", f"xnnpack {{ num_threads: {threads}")
        self.graph = make_graph(graph_config=text)
        self.bindings, self.frame = bindings, 0
        self.packets: dict[str, Any] = {}
        self.graph.observe_output_stream("multi_face_landmarks", self.packets.__setitem__)
        create = bindings._packet_creator
        self.graph.start_run(
            {
                "num_faces": create.create_int(10),
                "use_prev_landmarks": create.create_bool(False),
                "with_attention": create.create_bool(False),
            }
        )

    def run(self, picture: Array) -> None:
        """Leaves the landmarks in their protobufs."""
        srgb = self.bindings.image_frame.ImageFormat.SRGB
        create = self.bindings._packet_creator._create_image_frame_from_pixel_data
        self.packets.clear()
        self.frame += 1
        self.graph.add_packet_to_input_stream("image", create(srgb, picture, False).at(self.frame))
        self.graph.wait_until_idle()

    def __call__(self, picture: Array) -> Array:
        self.run(picture)
        read = self.bindings._packet_getter._get_serialized_proto_list
        lists = [data for packet in self.packets.values() for data in read(packet)]
        points = np.frombuffer(b"".join(lists), LANDMARK)["fields"]["value"].reshape(-1, 468, 3)
        height, width = picture.shape[:2]
        return np.asarray(points * [width, height, width], np.float32)
