"""Tables, files and figures of offline evaluation."""
