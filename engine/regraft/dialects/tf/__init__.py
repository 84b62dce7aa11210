"""TensorFlow: GraphDef, MetaGraph and SavedModel."""
