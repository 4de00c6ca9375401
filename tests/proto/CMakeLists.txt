gputopk_add_test(proto
  SOURCES address_test.c frame_test.c names_test.c receipt.c reply_test.c request_test.c sample_test.c text_test.c
          topk_test.c topk_ragged_test.c topk_refusal_test.c
  LIBRARIES kernels-static proto test-trial)
