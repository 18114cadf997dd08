project:
  output-dir: _docs

website:
  title: "syntaxprobe"
  description: "Find where syntax is decodable in a language model."
