# MediaPipe's hand tracker: 21 points (x, y, z) of each hand, in the picture's pixels.
#   python3 graphs/fetch.py graphs/hands.yaml
#   gengine run graphs/hands.yaml -i photo.jpg
#   ffmpeg -i clip.mp4 -f yuv4mpegpipe - | gengine run graphs/hands.yaml --stream -
# A hand's points tell where to look for it in the next frame, so the palm detector runs only when
# tracking is lost. `half_pixel: 0` samples where MediaPipe does.
gengine: 1

inputs:
  picture: {type: uint8, shape: [h, w, 3]}
  min_hands: {type: int64, shape: [], default: 1}  # the detector runs while fewer are tracked
  max_hands: {type: int64, shape: [1], default: [2]}
state:
  # The last frame's region of each hand, as a map from a crop to the picture.
  tracked: {type: float32, shape: [0, 2, 3], value: 0, next: next_regions}
nodes:
  - {op: Shape, in: tracked, end: 1, out: count}
  - {expr: count < min_hands, out: is_lost}
  - op: If  # Partial, Switch and Call in one: the branch that Switch does not pick runs nothing
    in: is_lost
    then:
      nodes:
        - {op: Call, graph: find_palms, in: picture, out: found}
        - {op: Concat, in: [tracked, found], axis: 0, out: both}
      outputs: [both]
    else: {outputs: [tracked]}
    out: candidates
  - {op: Call, graph: drop_overlaps, in: candidates, out: distinct}
  - {op: Slice, in: [distinct, [0], max_hands], out: regions}

  # Crop each region, with colours from 0 to 1, and keep the hands that the model confirms.
  - {op: image.Warp, in: [picture, regions], size: [224, 224], scale: 0.003921569,
     border: replicate, out: crops}
  - {op: Map, graph: {import: hand_landmark_full.tflite}, in: crops,
     out: [numbers, presence, side, ~]}
  - {op: Reshape, in: numbers, shape: [-1, 21, 3], out: crop_points}
  - {op: image.ProjectPoints, in: [crop_points, regions], z_scale: 2.5, half_pixel: 0, out: points}
  - {expr: presence > 0.5, out: is_hand}
  - {op: Compress, in: [points, is_hand], axis: 0, out: landmarks}
  - {op: Compress, in: [presence, is_hand], out: scores}
  - {op: Compress, in: [side, is_hand], out: handedness}

  # The next region lies around the palm and the lower joints, with the knuckles above the wrist.
  - {op: image.PointMaps, in: landmarks, points: [0, 1, 2, 3, 5, 6, 9, 10, 13, 14, 17, 18],
     from: 0, to: [5, 9, 9, 13], angle: 1.5707963, shift: [0, -0.1], scale: 2, size: [224, 224],
     half_pixel: 0, out: next_regions}
outputs: [landmarks, scores, handedness]

subgraphs:
  # A region around each palm, best first, with the middle finger's knuckle above the wrist.
  find_palms:
    inputs: [picture]
    nodes:
      - {op: image.PictureMap, in: picture, size: [192, 192], half_pixel: 0, out: letterbox}
      - {op: image.Warp, in: [picture, letterbox], size: [192, 192], scale: 0.003921569, out: small}
      - {op: Call, graph: {import: palm_detection_full.tflite}, in: small, out: [offsets, logits]}
      - {op: detect.Anchors, size: [192, 192], strides: [8, 16, 16, 16], fixed_size: 1,
         out: anchors}
      - {op: detect.Decode, in: [offsets, anchors], scale: 192, out: guesses}
      - {expr: sigmoid(logits), out: chances}
      - {op: detect.Suppress, in: [guesses, chances], min_score: 0.5, max_overlap: 0.3, weighted: 1,
         out: palms}
      - {op: image.ProjectBoxes, in: [palms, letterbox], half_pixel: 0, out: boxes}
      - {op: image.BoxMaps, in: boxes, from: 0, to: 2, angle: 1.5707963, shift: [0, -0.5],
         scale: 2.6, size: [224, 224], half_pixel: 0, out: regions}
    outputs: [regions]

  # Two regions show one hand if their squares, set upright, overlap by over half. The first stays.
  drop_overlaps:
    inputs: [regions]
    nodes:
      - {op: MatMul, in: [regions, [112, 112, 1]], out: centres}
      - {op: MatMul, in: [regions, [112, 0, 0]], out: to_edges}
      - {op: ReduceL2, in: to_edges, axes: [1], out: radii}
      - {expr: centres - radii, out: low}
      - {expr: centres + radii, out: high}
      - {op: Concat, in: [low, high], axis: 1, out: squares}
      - {expr: sign(radii), out: equal_scores}
      - {op: detect.Suppress, in: [squares, equal_scores], max_overlap: 0.5, out: [~, ~, ~, rows]}
      - {op: Gather, in: [regions, rows], out: distinct}
    outputs: [distinct]
