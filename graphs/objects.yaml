# Finds up to ten objects of COCO's 80 kinds with SSD MobileNet, and draws their boxes.
#   python3 graphs/fetch.py graphs/objects.yaml
#   gengine run graphs/objects.yaml -i photo.jpg -o result.png
#   gengine run graphs/objects.yaml --stream clip.y4m --stream-out result.y4m
# A class is COCO's category number: 1 is a person, 3 a car, 17 a cat and 18 a dog.
gengine: 1

inputs:
  picture: {type: uint8, shape: [height, width, 3]}
  threshold: {type: float32, shape: [], default: 0.5}
nodes:
  # The model was trained on pictures that were stretched to a square, without antialiasing.
  - {op: image.PictureMap, in: picture, size: [300, 300], fit: stretch, out: map}
  - {op: image.Warp, in: [picture, map], size: [300, 300], border: replicate, dtype: uint8,
     out: square}
  - {op: Call, graph: {import: ssd_mobilenet_v1.tflite}, in: square,
     out: [corners, kinds, all_scores, count]}

  # It always gives ten rows, best first, with corners as fractions of the square.
  - {expr: "squeeze(all_scores) > threshold", out: found}
  - {expr: "squeeze(clip(corners, 0, 1))", out: inside}
  - {op: Compress, in: [inside, found], axis: 0, out: kept}
  - {op: image.ProjectBoxes, in: [kept, map], size: [300, 300], order: yx, out: boxes}
  - {expr: "compress(int64(kinds) + 1, found)", out: classes}
  - {op: Compress, in: [all_scores, found], out: scores}
  - {op: image.DrawBoxes, in: [picture, boxes, classes], thickness: 3, out: drawn}
outputs: [drawn, boxes, classes, scores]
