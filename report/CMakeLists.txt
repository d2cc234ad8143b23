include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)

profconcat_embed(pc_report pc_flame_script flame/flame.js)
profconcat_embed(pc_report pc_flame_style flame/flame.css)
