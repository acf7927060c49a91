# Answers a prompt with SmolLM2-135M-Instruct, and shows the text as it is made.
#   python3 graphs/fetch.py graphs/chat.yaml
#   gengine run graphs/chat.yaml -i 'What is the capital of France?' -i max_tokens=64
gengine: 1
opset: 24
weights: model.safetensors

inputs:
  prompt:      {type: string, shape: []}
  max_tokens:  {type: int64, shape: [], default: 256}
  temperature: {type: float32, shape: [], default: 0}  # 0 takes the likeliest token
  top_k:       {type: int64, shape: [], default: 0}    # 0 keeps all
  top_p:       {type: float32, shape: [], default: 1}
  seed:        {type: int64, shape: [], default: 0}

# For another Llama-style model, set these from its config.json and its chat template.
x-config:
  num_attention_heads: &heads 9
  num_key_value_heads: &groups 3
  cache: &cache {type: float32, shape: [1, 0, 192], value: 0}  # 192 is 3 heads of 64
  rms_norm_eps: &norm {op: RMSNormalization, epsilon: 1.0e-5}
constants:
  head_size: 64.0
  theta: 100000.0  # rope_theta
  context: 8192    # max_position_embeddings
  end: 2           # eos_token_id
  user: {type: string, value: "<|im_end|>\n<|im_start|>user\n"}
  assistant: {type: string, value: "<|im_end|>\n<|im_start|>assistant\n"}
  silence: {type: string, value: ""}

state:  # with the cache, it lets a session's next run go on with the conversation
  system:  # opens only the first turn
    type: string
    value: "<|im_start|>system\nYou are a helpful AI assistant named SmolLM, trained by Hugging Face"
    next: silence
  unread: {type: int64, shape: [0], value: 0, next: cut_off}  # the last token of an unfinished answer

nodes:
  - {expr: "string_concat(string_concat(system, user), string_concat(prompt, assistant))", out: turn}
  - {op: text.Encode, tokenizer: tokenizer.json, in: turn, add_special_tokens: 0, out: ids}
  - {op: Concat, in: [unread, ids], axis: 0, out: first}
  - op: While
    name: chat
    in: [first, {type: int64, shape: [0], value: 0}, [0, 0], {type: string, shape: [0], value: ""}]
    out: [cut_off, ~, ~, pieces]
    cond:
      inputs: [tokens, said, marks, pieces]
      nodes: [{expr: size(tokens) > 0 and size(said) < max_tokens, out: goes_on}]
      outputs: [goes_on]
    body:
      inputs: [tokens, said, marks, pieces]
      nodes:
        - {op: Slice, in: tokens, starts: [0], ends: [512], out: some}  # which bounds the memory
        - {op: Slice, in: tokens, starts: [512], ends: [2147483647], out: rest}
        - {op: Call, graph: model, name: model, in: [some, rest], out: logits}
        - {op: text.Sample, in: [logits, temperature, top_k, top_p, seed], out: token}
        - {expr: "compress(token, token != end and size(rest) == 0)", out: new}
        - {op: Concat, in: [rest, new], axis: 0, out: next}
        - {op: Concat, in: [said, new], axis: 0, out: more_said}
        - {expr: size(next) == 0 or size(more_said) == max_tokens, out: is_last}
        - {op: text.DecodeStream, tokenizer: tokenizer.json, in: [more_said, marks, is_last],
           out: [piece, new_marks]}
        - {op: gengine.Yield, in: piece, as: answer}
        - {op: gengine.Append, in: [pieces, piece], out: more_pieces}
      outputs: [next, more_said, new_marks, more_pieces]
  - {op: text.Join, in: pieces, out: answer}
outputs: [answer]

subgraphs:
  # Reads some more tokens, and scores each token that could follow them.
  model:
    inputs: [tokens, rest]
    state: {read: {type: int64, shape: [1], value: 0, next: length}}
    nodes:
      - {expr: read + size(tokens) + size(rest) <= context, out: fits}
      - {op: gengine.Assert, in: [fits, context], out: limit,
         message: "the conversation does not fit the model's context length of {} tokens"}
      - {expr: "min(read + size(tokens), limit)", out: length}
      - {expr: "range(0, size(tokens), 1) + (length - size(tokens))", out: positions}
      - {op: Unsqueeze, in: positions, axes: [0, 2], out: column}
      - {expr: "float32(column) * (1 / theta ** (range(0, head_size, 2) / head_size))", out: angles}
      - {expr: cos(angles), out: cosines}
      - {expr: sin(angles), out: sines}
      - {op: Gather, in: [model.embed_tokens.weight, tokens], out: embeddings}
      - {op: Call, graph: layer, weights: model.layers.*, in: [embeddings, cosines, sines, length],
         out: states}
      - {op: Gather, in: [states, [-1]], out: last}
      - {<<: *norm, in: [last, model.norm.weight], out: normal}
      - {op: Gemm, in: [normal, model.embed_tokens.weight], transB: 1, out: logits}  # or lm_head.weight
    outputs: [logits]

  layer:
    inputs: [x, cosines, sines, length]
    state: {keys: {<<: *cache, next: all_keys}, values: {<<: *cache, next: all_values}}
    nodes:
      - {<<: *norm, in: [x, input_layernorm.weight], out: a}
      - {op: Call, graph: project, weights: self_attn.q_proj, in: a, out: q}
      - {op: Call, graph: project, weights: self_attn.k_proj, in: a, out: k}
      - {op: Call, graph: project, weights: self_attn.v_proj, in: a, out: v}
      - {op: RotaryEmbedding, in: [q, cosines, sines], num_heads: *heads, out: queries}
      - {op: RotaryEmbedding, in: [k, cosines, sines], num_heads: *groups, out: new_keys}
      - {op: Concat, in: [keys, new_keys], axis: 1, out: all_keys}
      - {op: Concat, in: [values, v], axis: 1, out: all_values}
      - {op: Attention, in: [queries, all_keys, all_values], nonpad_kv_seqlen: length,
         q_num_heads: *heads, kv_num_heads: *groups, is_causal: 1, out: mixed}
      - {op: Squeeze, in: mixed, axes: [0], out: rows}
      - {op: Gemm, in: [rows, self_attn.o_proj.weight, x], transB: 1, out: h}
      - {<<: *norm, in: [h, post_attention_layernorm.weight], out: b}
      - {op: Gemm, in: [b, mlp.gate_proj.weight], transB: 1, out: gate}
      - {op: Gemm, in: [b, mlp.up_proj.weight], transB: 1, out: up}
      - {expr: gate * sigmoid(gate) * up, out: wide}
      - {op: Gemm, in: [wide, mlp.down_proj.weight, h], transB: 1, out: y}
    outputs: [y]

  project:
    inputs: [x]
    nodes:
      - {op: Gemm, in: [x, weight], transB: 1, out: rows}
      - {op: Unsqueeze, in: rows, axes: [0], out: y}
    outputs: [y]
