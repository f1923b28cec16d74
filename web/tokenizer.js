// Opens a tokenizer.json with @huggingface/tokenizers, for llm/text/browser.py.
// Where that library departs from the Rust one, which models were trained with, this corrects it.

((Tokenizer, definitionText, addedText) => {
  // The library gives `\s` its Unicode meaning in a Split, but not in its own patterns.
  const WORDS = String
    .raw`'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`;

  const isolate = (Regex) => ({
    type: "Split",
    pattern: { Regex },
    behavior: "Isolated",
    invert: false,
  });

  function corrected(step) {
    switch (step?.type) {
      case "Sequence":
        return { ...step, pretokenizers: step.pretokenizers.map(corrected) };
      case "Digits": // Its own knows only ASCII digits.
        return isolate(step.individual_digits ? "\\p{N}" : "\\p{N}+");
      case "ByteLevel": {
        if (step.use_regex === false) return step;
        const prefix = { type: "Replace", pattern: { Regex: "\\A(?! )" }, content: " " };
        const bytes = { ...step, add_prefix_space: false, use_regex: false };
        const pretokenizers = [...(step.add_prefix_space ? [prefix] : []), isolate(WORDS), bytes];
        return { type: "Sequence", pretokenizers };
      }
      case "Split":
        if (step.behavior === (step.invert ? "Removed" : "Isolated")) return step;
        if (step.behavior === "Removed") return step;
        throw new Error(`a Split that is ${step.behavior} cannot run in a browser`);
      default:
        return step ?? null;
    }
  }

  // A byte order mark is kept, and each byte of a run that is not UTF-8 is replaced.
  const strict = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
  function decodeBytes(bytes) {
    try {
      return strict.decode(bytes);
    } catch {
      return "\ufffd".repeat(bytes.length);
    }
  }

  const absent = { added_tokens: [], normalizer: null, post_processor: null, decoder: null };
  const definition = { ...absent, ...JSON.parse(definitionText) };
  definition.pre_tokenizer = corrected(definition.pre_tokenizer);
  if (definition.model?.merges) definition.model.type ??= "BPE";
  const added = [...definition.added_tokens, ...JSON.parse(addedText)];
  definition.added_tokens = [...new Map(added.map((token) => [token.content, token])).values()];

  const tokenizer = new Tokenizer(definition, { clean_up_tokenization_spaces: false });
  for (const step of tokenizer.decoder?.decoders ?? [tokenizer.decoder]) {
    if (step?.config.type === "ByteFallback") step.text_decoder = { decode: decodeBytes };
  }
  return {
    size: tokenizer.model.vocab.length,
    specialIds: tokenizer.all_special_ids,
    encode: (text, add_special_tokens) => tokenizer.encode(text, { add_special_tokens }).ids,
    decode: (ids) => tokenizer.decode(ids),
    token: (id) => tokenizer.id_to_token(id),
    id: (token) => tokenizer.token_to_id(token),
  };
});
