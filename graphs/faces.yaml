# MediaPipe's face mesh: 468 points (x, y, z) of each face, in the picture's pixels, best first.
#   python3 graphs/fetch.py graphs/faces.yaml
#   gengine run graphs/faces.yaml -i photo.jpg
#   ffmpeg -i clip.mp4 -f yuv4mpegpipe - | gengine run graphs/faces.yaml --stream -
# docs/tutorial.md builds it step by step. `half_pixel: 0` samples where MediaPipe does.
gengine: 1

inputs:
  picture: {type: uint8, shape: [h, w, 3]}
nodes:
  # Letterbox the picture, with colours from -1 to 1, and run the detector.
  - {op: image.PictureMap, in: picture, size: [128, 128], half_pixel: 0, out: letterbox}
  - {op: image.Warp, in: [picture, letterbox], size: [128, 128], scale: 0.007843137, bias: -1,
     out: small}
  - {op: Call, graph: detector, in: small, out: [offsets, logits]}

  # Merge its 896 guesses into one box, with six keypoints, for each face.
  - {op: detect.Anchors, size: [128, 128], strides: [8, 16, 16, 16], fixed_size: 1, out: anchors}
  - {op: detect.Decode, in: [offsets, anchors], scale: 128, out: guesses}
  - {expr: sigmoid(logits), out: chances}
  - {op: detect.Suppress, in: [guesses, chances], min_score: 0.5, max_overlap: 0.3, weighted: 1,
     out: [found, found_scores]}
  - {op: image.ProjectBoxes, in: [found, letterbox], half_pixel: 0, out: boxes}

  # Crop a square around each, with the eyes level and colours from 0 to 1, and run the mesh.
  - {op: image.BoxMaps, in: boxes, size: [192, 192], from: 0, to: 1, scale: 1.5, half_pixel: 0,
     out: maps}
  - {op: image.Warp, in: [picture, maps], size: [192, 192], scale: 0.003921569, border: replicate,
     out: crops}
  - {op: Map, graph: mesh, in: crops, out: [numbers, presence]}

  # Take the points back to the picture, and keep the faces that the mesh confirms.
  - {op: Reshape, in: numbers, shape: [-1, 468, 3], out: crop_points}
  - {op: image.ProjectPoints, in: [crop_points, maps], half_pixel: 0, out: points}
  - {expr: sigmoid(presence) > 0.5, out: is_face}
  - {op: Compress, in: [points, is_face], axis: 0, out: landmarks}
  - {op: Compress, in: [found_scores, is_face], axis: 0, out: scores}
outputs: [landmarks, scores]

subgraphs:
  detector: {import: face_detection_short_range.tflite}
  mesh: {import: face_landmark.tflite}
