project:
  output-dir: _docs

website:
  title: "syntaxprobe"
  description: "Ask whether syntax is decodable from a language model, shown in its predictions, and used."
