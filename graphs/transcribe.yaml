# Turns speech of any length, rate and language into text with Whisper tiny.
#   python3 graphs/fetch.py graphs/transcribe.yaml
#   gengine run graphs/transcribe.yaml -i speech.wav
# Over 30 s, the model also gives timestamps, and each window starts where the last whole phrase ended.
gengine: 1
opset: 24
weights: whisper.safetensors

inputs:
  audio: {type: float32, shape: [samples], sample_rate: 16000}
  language: {type: int64, shape: [], default: 0}  # a token, such as 50259 for English; 0 detects it

# For Whisper base or small, set the heads to 8 or 12, and the width to 512 or 768.
x-config:
  attention: &attention {op: Attention, q_num_heads: 6, kv_num_heads: 6}
  cache: &cache {type: float32, shape: [1, 0, 384], value: 0}
  no_tokens: &no_tokens {type: int64, shape: [0], value: 0}
constants:
  end: 50257
  start: [50258]
  first_language: 50259
  task: [50359]  # to transcribe. 50358 translates into English
  no_timestamps: [50363]
  time_zero: 50364  # it and the tokens after it are timestamps, 2 frames apart
  suppressed: [1, 2, 7, 8, 9, 10, 14, 25, 26, 27, 28, 29, 31, 58, 59, 60, 61, 62, 63, 90, 91, 92, 93,
    359, 503, 522, 542, 873, 893, 902, 918, 922, 931, 1350, 1853, 1982, 2460, 2627, 3246, 3253, 3268,
    3536, 3846, 3961, 4183, 4667, 6585, 6647, 7273, 9061, 9383, 10428, 10929, 11938, 12033, 12331,
    12562, 13793, 14157, 14635, 15265, 15618, 16553, 16604, 18362, 18956, 20075, 21675, 22520, 26130,
    26161, 26435, 28279, 29464, 31650, 32302, 32470, 36865, 42863, 47425, 49870, 50254, 50258, 50358,
    50359, 50360, 50361, 50362, 50363]
  never: -.inf

nodes:
  - {expr: "max(480000 - size(audio), 0) * range(0, 2, 1)", out: pads}
  - {op: Pad, in: [audio, pads], out: padded}
  - {op: sound.LogMel, in: padded, convention: whisper, out: mel}
  - {op: Shape, in: mel, end: 1, out: frames}
  - {expr: frames > 3000, out: is_long}
  - op: While
    name: windows
    in: [[0], language, *no_tokens, [0, 0], {type: string, shape: [0], value: ""}]
    out: [~, ~, ~, ~, pieces]
    cond:
      inputs: [seek, spoken, words, marks, pieces]
      nodes: [{expr: seek < frames, out: goes_on}]
      outputs: [goes_on]
    body:
      inputs: [seek, spoken, words, marks, pieces]
      nodes:
        - {op: Call, graph: encoder, weights: model.encoder, in: [mel, seek], out: sound}
        - {op: Call, graph: listen, in: [sound, spoken, is_long], out: [said, found]}
        - {op: Call, graph: whole_phrases, in: said, out: [kept, advance]}
        - {expr: "compress(kept, kept < end)", out: new_words}
        - {op: Concat, in: [words, new_words], axis: 0, out: more_words}
        - {expr: seek + advance, out: next_seek}
        - {expr: next_seek >= frames, out: is_last}
        - {op: text.DecodeStream, tokenizer: whisper_tokenizer.json, in: [more_words, marks, is_last],
           out: [piece, new_marks]}
        - {op: gengine.Yield, in: piece, as: text}
        - {op: gengine.Append, in: [pieces, piece], out: more_pieces}
      outputs: [next_seek, found, more_words, new_marks, more_pieces]
  - {op: text.Join, in: pieces, out: text}
outputs: [text]

subgraphs:
  # Decodes one window greedily. The scores after the start token tell the language.
  listen:
    inputs: [sound, given, is_long]
    nodes:
      - op: While
        name: tokens
        in: [start, [0], given, *no_tokens]
        out: [~, ~, found, all_said]
        cond:
          inputs: [tokens, read, spoken, said]
          nodes: [{expr: size(tokens) > 0 and read + size(tokens) < 448, out: goes_on}]
          outputs: [goes_on]
        body:
          inputs: [tokens, read, spoken, said]
          nodes:
            - {op: Call, graph: decoder, weights: model.decoder, in: [tokens, read, sound],
               out: [logits, length]}
            - {expr: read == 0, out: is_first}
            - op: If
              in: is_first
              out: [next, now_spoken, more_said]
              then:
                nodes:
                  - {op: Slice, in: logits, starts: [50259], ends: [50358], out: languages}
                  - {expr: "where(spoken > 0, spoken, first_language + arg_max(languages))", out: best}
                  - {expr: "compress(no_timestamps, not is_long)", out: mode}
                  - {op: Concat, in: [best, task, mode], axis: 0, out: prompt}
                  - {op: Squeeze, in: best, out: number}
                outputs: [prompt, number, said]
              else:
                nodes:
                  - {op: Call, graph: choose, in: [logits, said, is_long], out: token}
                  - {expr: "compress(token, token != end)", out: new}
                  - {op: Concat, in: [said, new], axis: 0, out: longer}
                outputs: [new, spoken, longer]
          outputs: [next, length, now_spoken, more_said]
    outputs: [all_said, found]

  # The best token that the rules allow. Timestamps rise, and stand on both sides of each phrase.
  choose:
    inputs: [logits, said, is_long]
    nodes:
      - {op: Split, in: logits, split: [50364, 1501], out: [text, times]}
      - {op: Concat, in: [[50364, 50364], said], axis: 0, out: history}
      - {expr: "gather(history, -1) >= time_zero", out: after_time}
      - {expr: "gather(history, -2) >= time_zero", out: after_two}
      - {expr: after_time and not after_two, out: has_closed}
      - {expr: size(said) == 0, out: is_empty}

      - {expr: "range(0, time_zero, 1)", out: ids}
      - {expr: "scatter_elements(float32(ids) * 0, suppressed, float32(suppressed) + never)", out: bans}
      - {expr: "where(ids == 220 or ids == end, never, bans)", out: bans_at_first}
      - {expr: "where(ids < end, never, bans)", out: bans_of_words}
      - {op: Concat, in: [bans, bans_at_first, bans_of_words], axis: 0, out: all_bans}
      - {op: Reshape, in: all_bans, shape: [3, -1], out: table}
      - {expr: "text + gather(table, int64(is_empty) + 2 * int64(has_closed))", out: allowed_text}

      - {expr: "where(is_empty, -1, reduce_max(history) - time_zero)", out: latest}
      - {expr: "where(is_empty, 51, where(after_time and after_two, 0, 1501))", out: limit}
      - {expr: "range(0, 1501, 1)", out: steps}
      - {expr: "where(steps > latest - int64(has_closed) and steps < limit, times, never)",
         out: allowed_times}
      - {expr: "reduce_log_sum_exp(allowed_times) > reduce_max(allowed_text)", out: is_likelier}
      - {expr: "where(is_long and (is_empty or is_likelier),
                      time_zero + arg_max(allowed_times), arg_max(allowed_text))", out: token}
    outputs: [token]

  # Two timestamps in a row part two phrases. A last phrase without an end is left to the next window.
  whole_phrases:
    inputs: [said]
    nodes:
      - {op: Concat, in: [[0, 0], said], axis: 0, out: history}
      - {op: Slice, in: history, starts: [0], ends: [-1], out: before}
      - {op: Slice, in: history, starts: [1], ends: [1000], out: after}
      - {expr: before >= time_zero and after >= time_zero, out: is_pair}
      - {expr: "reduce_max(where(is_pair, range(0, size(after), 1), 0))", out: cut}
      - {expr: "gather(history, -1) >= time_zero and gather(history, -2) < time_zero", out: is_whole}
      - {expr: cut > 0 and not is_whole, out: resumes}
      - {expr: "where(resumes, cut, size(said))", out: count}
      - {op: Slice, in: said, starts: [0], ends: count, out: kept}
      - {expr: "where(resumes, 2 * (gather(before, cut) - time_zero), 3000)", out: advance}
    outputs: [kept, advance]

  encoder:
    inputs: [mel, seek]
    nodes:
      - {expr: "min(seek + 3000, gather(shape(mel), 0))", out: stop}
      - {op: Slice, in: mel, starts: seek, ends: stop, out: heard}
      - {expr: seek + 3000 - stop, out: missing}
      - {op: Concat, in: [[0, 0], missing, [0]], axis: 0, out: pads}
      - {op: Pad, in: [heard, pads], out: window}
      - {op: Reshape, in: window, shape: [1, 3000, 80], out: batch}
      - {op: Transpose, in: batch, perm: [0, 2, 1], out: bands}
      - {op: Conv, in: [bands, conv1.weight, conv1.bias], pads: [1, 1], out: fine}
      - {op: Gelu, in: fine, out: active}
      - {op: Conv, in: [active, conv2.weight, conv2.bias], pads: [1, 1], strides: [2], out: coarse}
      - {op: Transpose, in: coarse, perm: [0, 2, 1], out: rows}
      - {expr: gelu(rows) + embed_positions.weight, out: x}
      - {op: Call, graph: encoder_layer, weights: layers.*, in: x, out: states}
      - {op: Call, graph: norm, weights: layer_norm, in: states, out: sound}
    outputs: [sound]

  encoder_layer:
    inputs: [x]
    nodes:
      - {op: Call, graph: norm, weights: self_attn_layer_norm, in: x, out: a}
      - {op: Call, graph: linear, weights: self_attn.q_proj, in: a, out: q}
      - {op: Call, graph: keys_and_values, weights: self_attn, in: a, out: [k, v]}
      - {<<: *attention, in: [q, k, v], out: mixed}
      - {op: Call, graph: linear, weights: self_attn.out_proj, in: mixed, out: change}
      - {expr: x + change, out: h}
      - {op: Call, graph: norm, weights: final_layer_norm, in: h, out: b}
      - {op: Call, graph: linear, weights: fc1, in: b, out: wide}
      - {op: Gelu, in: wide, out: active}
      - {op: Call, graph: linear, weights: fc2, in: active, out: more}
      - {expr: h + more, out: y}
    outputs: [y]

  # Reads some more tokens, after the `read` that it has, and scores each token that could follow.
  decoder:
    inputs: [tokens, read, sound]
    nodes:
      - {expr: read + size(tokens), out: length}
      - {expr: "gather(embed_tokens.weight, tokens) +
                gather(embed_positions.weight, range(0, size(tokens), 1) + read)", out: embeddings}
      - {op: Unsqueeze, in: embeddings, axes: [0], out: x}
      - {op: Call, graph: decoder_layer, weights: layers.*, in: [x, read, length, sound], out: states}
      - {op: Gather, in: [states, -1], axis: 1, out: last}
      - {op: Call, graph: norm, weights: layer_norm, in: last, out: normal}
      - {op: Gemm, in: [normal, embed_tokens.weight], transB: 1, out: row}
      - {op: Squeeze, in: row, axes: [0], out: logits}
    outputs: [logits, length]

  # A window's first token empties the cache, and makes the keys and values of the sound.
  decoder_layer:
    inputs: [x, read, length, sound]
    state:
      keys: {<<: *cache, next: all_keys}
      values: {<<: *cache, next: all_values}
      old_sound_keys: {<<: *cache, next: sound_keys}
      old_sound_values: {<<: *cache, next: sound_values}
    nodes:
      - {op: Call, graph: norm, weights: self_attn_layer_norm, in: x, out: a}
      - {op: Call, graph: linear, weights: self_attn.q_proj, in: a, out: q}
      - {op: Call, graph: keys_and_values, weights: self_attn, in: a, out: [k, v]}
      - {op: Slice, in: keys, starts: [0], ends: read, axes: [1], out: past_keys}
      - {op: Slice, in: values, starts: [0], ends: read, axes: [1], out: past_values}
      - {op: Concat, in: [past_keys, k], axis: 1, out: all_keys}
      - {op: Concat, in: [past_values, v], axis: 1, out: all_values}
      - {<<: *attention, in: [q, all_keys, all_values], nonpad_kv_seqlen: length, is_causal: 1,
         out: mixed}
      - {op: Call, graph: linear, weights: self_attn.out_proj, in: mixed, out: change}
      - {expr: x + change, out: g}

      - {expr: read == 0, out: is_first}
      - op: If
        in: is_first
        out: [sound_keys, sound_values]
        then:
          nodes: [{op: Call, graph: keys_and_values, weights: encoder_attn, in: sound, out: [k, v]}]
          outputs: [k, v]
        else: {outputs: [old_sound_keys, old_sound_values]}
      - {op: Call, graph: norm, weights: encoder_attn_layer_norm, in: g, out: c}
      - {op: Call, graph: linear, weights: encoder_attn.q_proj, in: c, out: question}
      - {<<: *attention, in: [question, sound_keys, sound_values], out: heard}
      - {op: Call, graph: linear, weights: encoder_attn.out_proj, in: heard, out: answer}
      - {expr: g + answer, out: h}

      - {op: Call, graph: norm, weights: final_layer_norm, in: h, out: b}
      - {op: Call, graph: linear, weights: fc1, in: b, out: wide}
      - {op: Gelu, in: wide, out: active}
      - {op: Call, graph: linear, weights: fc2, in: active, out: more}
      - {expr: h + more, out: y}
    outputs: [y]

  keys_and_values:
    inputs: [x]
    nodes:
      - {expr: "mat_mul(x, transpose(k_proj.weight))", out: keys}
      - {op: Call, graph: linear, weights: v_proj, in: x, out: values}
    outputs: [keys, values]

  linear:
    inputs: [x]
    nodes: [{expr: "mat_mul(x, transpose(weight)) + bias", out: y}]
    outputs: [y]

  norm:
    inputs: [x]
    nodes: [{op: LayerNormalization, in: [x, weight, bias], out: y}]
    outputs: [y]
