site_name: clarray
site_description: NumPy-style arrays on any OpenCL device
# Pages are files, so the built site can be read without a server.
use_directory_urls: false
theme:
  name: readthedocs
  navigation_depth: 2
  highlightjs: false
extra_css: [manual.css]
markdown_extensions: [attr_list]
hooks: [tools/api_reference.py]
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md
  - Starting:
      - install.md
      - from-numpy.md
      - arrays.md
  - Using:
      - operations.md
      - networks.md
      - onnx.md
      - quantization.md
      - fusion.md
      - random.md
      - special.md
      - interchange.md
      - ecosystem.md
  - Speed:
      - performance.md
      - tuning.md
  - Reference:
      - api.md
      - coverage.md
      - differences.md
      - host-fallbacks.md
      - limits.md
      - conformance.md
  - Developing:
      - architecture.md
      - internals.md
      - testing.md
not_in_nav: /api/
