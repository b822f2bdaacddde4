import os

from dpg_tf.quiet import hiding_banners, silenced


def test_stderr_is_redirected_only_for_a_program_that_asks(capfd):
    with hiding_banners():
        with silenced():
            os.write(2, b"banner ")
        os.write(2, b"message ")
    with silenced():
        os.write(2, b"library")
    assert capfd.readouterr().err == "message library"
