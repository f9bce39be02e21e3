"""The public interface: the functions that users call and the objects that those return."""
